"""Exact answers, for formulas that are rational in t or in one exponential of t."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import sympy as sp
from flint import arb, fmpq, fmpq_poly

from derivations.symbols import t
from numeric.enclosure.balls import UNKNOWN, ZERO, ball_function
from numeric.lipschitz.ranges import INF, Unsettled

# Beyond these, exact algebra could take minutes.
MAX_DEGREE = 48
MAX_TERMS = 400
EXPONENTIALS = (sp.exp, sp.tanh, sp.cosh, sp.sinh)
SIGN_PRESERVING = (sp.atan, sp.erf, sp.sinh, sp.tanh)

Quotient = tuple[fmpq_poly, fmpq_poly]


def ball_of(number: sp.Expr) -> arb:
    return INF if number is sp.oo else ball_function(number)().value


def vanishes(formula: sp.Expr) -> bool:
    """True only if the formula is proved to be zero wherever it is defined."""
    if formula == 0 or _terms(formula) > MAX_TERMS:
        return bool(formula == 0)
    expanded = sp.expand(formula)
    if expanded == 0:
        return True
    plain = expanded.rewrite([sp.tanh, sp.cosh, sp.sinh], sp.exp)
    numerator = plain.as_numer_denom()[0]
    return _terms(numerator) <= MAX_TERMS and bool(sp.expand(numerator) == 0)


def _terms(node: sp.Expr) -> int:
    """About how many terms `node` has once multiplied out."""
    counts = [_terms(argument) for argument in node.args]
    if node.is_Pow and node.exp.is_Rational:
        count = counts[0] ** min(int(abs(node.exp)) or 1, 64)
    else:
        count = sum(counts) if node.is_Add else math.prod(counts)
    return min(count, MAX_TERMS + 1)


class RationalForm(NamedTuple):
    """top(x) / bottom(x), where x is exp(rate t), or t itself if the rate is 0."""

    top: fmpq_poly
    bottom: fmpq_poly
    rate: sp.Expr

    def x_at(self, point: sp.Expr) -> sp.Expr:
        return sp.exp(self.rate * point) if self.rate else point


def rational_form(formula: sp.Expr) -> RationalForm:
    """Raises `Unsettled` if there is none. Common factors stay, for they mark undefined points."""
    rates = [node.args[0] / t for node in formula.atoms(*EXPONENTIALS)]
    if not all(rate.is_Rational for rate in rates):
        raise Unsettled
    rate = reduce(sp.gcd, map(abs, rates), sp.S.Zero)
    return RationalForm(*_quotient(formula, rate), rate)


def _quotient(node: sp.Expr, rate: sp.Expr) -> Quotient:
    x, one = fmpq_poly([0, 1]), fmpq_poly([1])
    if node.is_Rational:
        return one * fmpq(int(node.p), int(node.q)), one
    if node == t and not rate:
        return x, one
    if node.is_Add or node.is_Mul:
        top, bottom = _quotient(node.args[0], rate)
        for p, q in (_quotient(argument, rate) for argument in node.args[1:]):
            if node.is_Mul:
                top, bottom = _raised((top * p, bottom * q), 1)
            else:
                shared = bottom.gcd(q)
                q, cofactor = q // shared, bottom // shared
                top, bottom = _raised((top * q + p * cofactor, bottom * q), 1)
        return top, bottom
    if node.is_Pow and node.exp.is_Integer:
        return _raised(_quotient(node.base, rate), int(node.exp))
    if node.func not in EXPONENTIALS:
        raise Unsettled
    p, q = _raised((x, one), int(node.args[0] / t / rate))
    odd, even, twice = p * p - q * q, p * p + q * q, 2 * p * q
    forms = {sp.exp: (p, q), sp.tanh: (odd, even), sp.cosh: (even, twice), sp.sinh: (odd, twice)}
    return forms[node.func]


def _raised(quotient: Quotient, exponent: int) -> Quotient:
    top, bottom = quotient if exponent > 0 else quotient[::-1]
    if bottom.is_zero() or max(top.degree(), bottom.degree()) * abs(exponent) > MAX_DEGREE:
        raise Unsettled
    return top ** abs(exponent), bottom ** abs(exponent)


def sign_changes(formula: sp.Expr) -> list[sp.Expr]:
    """Every t at which the formula is zero or undefined, exactly. Raises `Unsettled`."""
    slope = formula.diff(t)
    if formula.is_polynomial(t) and slope.is_number and ball_of(slope) != 0:
        return [-formula.xreplace({t: sp.S.Zero}) / slope]
    try:
        form = rational_form(formula)
    except Unsettled:
        if formula.func in SIGN_PRESERVING:
            return sign_changes(formula.args[0])
        if not formula.is_Mul:
            raise
        return [point for part in formula.args if part.has(t) for point in sign_changes(part)]
    roots, x = [], sp.Dummy()
    for factor, _ in (*form.top.factor()[1], *form.bottom.factor()[1]):
        if factor.degree() <= 2:
            coefficients = [sp.Rational(int(c.p), int(c.q)) for c in reversed(factor.coeffs())]
            roots += [root for root in sp.roots(sp.Poly(coefficients, x)) if root.is_real]
        elif _real_roots(factor):
            raise Unsettled
    return [sp.log(root) / form.rate for root in roots if root > 0] if form.rate else roots


def _real_roots(polynomial: fmpq_poly) -> list[arb]:
    # Arb isolates the roots, and gives the real ones an imaginary part of exactly zero.
    return [root.real for root, _ in polynomial.complex_roots() if root.imag.is_zero()]


def extremes(formula: sp.Expr, start: sp.Expr, end: sp.Expr) -> list[tuple[arb, arb]]:
    """Pairs (t, value) at both ends and at every turning point between. Raises `Unsettled`."""
    if any(power.exp.is_Rational and power.exp.q == 2 for power in formula.atoms(sp.Pow)):
        with suppress(Unsettled):
            return _extremes_of_root(formula, start, end)
    return _shifted_extremes(formula, start, end)


def _extremes_of_root(formula: sp.Expr, start: sp.Expr, end: sp.Expr) -> list[tuple[arb, arb]]:
    """For a constant plus a term of one sign on t > 0, whose square has a rational form."""
    constant, term = formula.as_independent(t, as_Add=True)
    on_the_right = term.xreplace({t: sp.Dummy(positive=True)})
    if not (on_the_right.is_nonnegative or on_the_right.is_nonpositive) or not start >= 0:
        raise Unsettled
    side = 1 if on_the_right.is_nonnegative else -1
    return [
        (at, ball_of(constant) + side * square.nonnegative_part().sqrt())
        for at, square in _shifted_extremes(term**2, start, end)
    ]


def _shifted_extremes(formula: sp.Expr, start: sp.Expr, end: sp.Expr) -> list[tuple[arb, arb]]:
    shift = _shift(formula)
    found = _extremes(formula.xreplace({t: t - shift}), start + shift, end + shift)
    return [(at - ball_of(shift), value) for at, value in found]


def _shift(formula: sp.Expr) -> sp.Expr:
    """The s of an exponential exp(c (t + s)), whose factor exp(c s) is not rational. Else 0."""
    for node in sorted(formula.atoms(*EXPONENTIALS), key=sp.default_sort_key):
        rate = node.args[0].diff(t)
        if rate.is_Rational and rate and (at_zero := node.args[0].subs(t, 0)).is_Rational:
            return at_zero / rate
    return sp.S.Zero


def _extremes(formula: sp.Expr, start: sp.Expr, end: sp.Expr) -> list[tuple[arb, arb]]:
    scale, rest = formula.as_independent(t, as_Add=False)
    if scale.is_Rational:
        scale, rest = sp.S.One, formula
    form = rational_form(rest)
    shared = form.top.gcd(form.bottom)
    top, bottom = form.top // shared, form.bottom // shared
    first, last = form.x_at(start), form.x_at(end)
    left, right = ball_of(first), ball_of(last)
    if not all(pole < left or pole > right for pole in _real_roots(bottom)):
        raise Unsettled
    found = [
        (ball_of(start), _value(top, bottom, first)),
        (ball_of(end), _value(top, bottom, last)),
    ]
    for x, value in _turning_points(top, bottom):
        if left < x < right:
            found.append((x.log() / ball_of(form.rate) if form.rate else x, value))
        elif not (x <= left or x >= right or any(value == known for _, known in found)):
            raise Unsettled
    if not all(value.is_finite() for _, value in found):
        raise Unsettled
    return [(at, ball_of(scale) * value) for at, value in found]


def _turning_points(top: fmpq_poly, bottom: fmpq_poly) -> Iterator[tuple[arb, arb]]:
    for factor, _ in (top.derivative() * bottom - top * bottom.derivative()).factor()[1]:
        for x in _real_roots(factor):
            yield x, _at_root(top, bottom, factor, x)


def _at_root(top: fmpq_poly, bottom: fmpq_poly, minimal: fmpq_poly, x: arb) -> arb:
    """Modulo its minimal polynomial, a rational value at an irrational point shows as such."""
    p, q = top % minimal, bottom % minimal
    if q.is_zero():
        return UNKNOWN
    ratio, remainder = divmod(p, q)
    if remainder.is_zero() and ratio.degree() < 1:
        return arb(ratio[0])
    return _horner(p, x) / _horner(q, x)


def _value(top: fmpq_poly, bottom: fmpq_poly, x: sp.Expr) -> arb:
    if x is sp.oo:
        degree = bottom.degree()
        return UNKNOWN if top.degree() > degree else arb(top[degree] / bottom[degree])
    if x.is_Rational:
        exact = fmpq(int(x.p), int(x.q))
        return arb(top(exact) / bottom(exact))
    if x.is_algebraic and all(power.exp == sp.S.Half for power in x.atoms(sp.Pow)):
        coefficients = sp.minimal_polynomial(x, polys=True).all_coeffs()
        return _at_root(top, bottom, fmpq_poly([int(c) for c in coefficients[::-1]]), ball_of(x))
    return _horner(top, ball_of(x)) / _horner(bottom, ball_of(x))


def _horner(polynomial: fmpq_poly, x: arb) -> arb:
    return reduce(lambda total, c: total * x + arb(c), reversed(polynomial.coeffs()), ZERO)
