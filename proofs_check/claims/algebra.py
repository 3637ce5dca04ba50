"""Prove a SymPy expression zero or non-negative by algebra, or refute that at an exact point.

A False from `is_zero` or `is_nonnegative` means only that no proof was found. Identities hold
wherever both sides are defined.
"""

import random
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction

import sympy as sp
from flint import arb, fmpq
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational

from derivations.errors import InputError
from numeric.arb_precision import working_precision
from numeric.enclosure.balls import UNKNOWN, ball_function
from proofs_check.claims.cancellation import cancels

BITS = 256

# Simplest first, so that a witness can be checked by hand.
TRIAL_VALUES = tuple(
    map(sp.Rational, (0, 1, -1, 0.5, -0.5, 2, -2, 0.25, 0.75, -1.5, 3, -3, 5, -5, 50, -50))
)
MIXED_TRIALS = 12
BINDERS = (sp.Sum, sp.Product, sp.Integral, sp.Derivative, sp.Limit, sp.Subs)


def is_zero(expression: sp.Expr) -> bool:
    return all(map(_smooth_is_zero, _pieces(expression)))


def is_nonnegative(expression: sp.Expr) -> bool:
    if expression.is_Rational:
        return bool(expression >= 0)
    if expression.is_number:
        return bool(ball_at(expression, {}) >= 0) or is_zero(expression)
    return all(
        piece.is_nonnegative or sp.factor(piece).is_nonnegative or _smooth_is_zero(piece)
        for piece in _pieces(expression)
    )


def ball_at(expression: sp.Expr, point: Mapping[sp.Symbol, sp.Rational]) -> arb:
    """A ball around the expression at a rational point; unknown if Arb cannot evaluate it."""
    try:
        function = ball_function(expression, *point)
    except InputError:
        return UNKNOWN
    with working_precision(BITS):
        return function(*(arb(fmpq(int(value.p), int(value.q))) for value in point.values())).value


def find_witness(
    expression: sp.Expr, refutes: Callable[[arb | int], bool]
) -> dict[str, Fraction | sp.Expr] | None:
    """Values of the free symbols at which the sign of `expression` certainly `refutes`."""
    if expression.is_Rational and not refutes(int(sp.sign(expression))):
        return None
    concrete, functions = _with_concrete_functions(expression)
    for point in _trial_points(sorted(concrete.free_symbols, key=str)):
        if refutes(ball_at(concrete, point)):
            values = {str(name): Fraction(int(at.p), int(at.q)) for name, at in point.items()}
            return {**functions, **values}
    return None


def _with_concrete_functions(expression: sp.Expr) -> tuple[sp.Expr, dict[str, sp.Expr]]:
    """A statement about every function is refuted by one, here exp(k t) for the k-th unknown."""
    unknown = {call.func for call in expression.atoms(AppliedUndef) if len(call.args) == 1}
    t = sp.Symbol("t", real=True)
    chosen = {
        function: sp.exp(rate * t) for rate, function in enumerate(sorted(unknown, key=str), 1)
    }
    for function, formula in chosen.items():
        expression = expression.replace(function, sp.Lambda(t, formula))
    named = {f"{function}(t)": formula for function, formula in chosen.items()}
    return (expression.doit() if chosen else expression), named


def _trial_points(symbols: list[sp.Symbol]) -> Iterator[dict[sp.Symbol, sp.Rational]]:
    allowed = [
        [value for value in TRIAL_VALUES if sp.check_assumptions(value, symbol)]
        for symbol in symbols
    ]
    if not all(allowed):
        return
    for index in range(len(TRIAL_VALUES) if symbols else 1):
        yield {s: values[index % len(values)] for s, values in zip(symbols, allowed, strict=True)}
    rng = random.Random(0)
    for _ in range(MIXED_TRIALS if len(symbols) > 1 else 0):
        yield {s: rng.choice(values[:10]) for s, values in zip(symbols, allowed, strict=True)}


def _pieces(expression: sp.Expr) -> Iterator[sp.Expr]:
    """Expressions without Piecewise that between them cover every case, joints included."""
    if not _can_split(expression):
        yield expression
        return
    expression = expression.replace(
        sp.Abs, lambda inner: sp.Piecewise((inner, inner > 0), (-inner, True))
    )
    innermost = [each for each in expression.atoms(Relational) if not each.has(sp.Piecewise)]
    if not innermost:
        yield expression
        return
    condition = min(innermost, key=sp.default_sort_key)
    for case in _cases(expression, condition):
        yield from _pieces(case)


def _can_split(expression: sp.Expr) -> bool:
    """Cases need real values, and one case throughout: the terms of a sum may each have another."""
    choices = (sp.Abs, Relational)
    return not any(node.has(*choices) for node in expression.atoms(*BINDERS)) and all(
        not choice.has(sp.I) and all(symbol.is_real for symbol in choice.free_symbols)
        for choice in expression.atoms(*choices)
    )


def _cases(expression: sp.Expr, condition: Relational) -> Iterator[sp.Expr]:
    """The expression on each side of a condition's boundary, and on it."""
    gap = condition.lhs - condition.rhs
    for symbol in sorted(gap.free_symbols, key=sp.default_sort_key):
        rate = gap.diff(symbol)
        if not (rate.is_Rational and rate != 0):
            continue
        # Writing the symbol as its boundary value plus an offset lets SymPy use the offset's sign.
        boundary, offset = -gap.subs(symbol, 0) / rate, sp.Dummy("offset", positive=True)
        for sign in (-1, 0, 1):
            decided = expression.xreplace({condition: condition.func(sign, 0)})
            yield decided.xreplace({symbol: boundary + sign * offset / rate})
        return
    yield expression.xreplace({condition: sp.true})
    yield expression.xreplace({condition: sp.false})


def _smooth_is_zero(expression: sp.Expr) -> bool:
    if expression.is_Rational:
        return bool(expression == 0)
    if cancels(expression):
        return True
    plain = expression.rewrite([sp.tanh, sp.sinh, sp.cosh], sp.exp).rewrite(sp.erfc, sp.erf)
    plain = plain.replace(sp.log, lambda inner: sp.expand_log(sp.log(_factored(inner))))
    plain = plain.replace(sp.exp, lambda power: sp.expand(sp.exp(_factored(power))))
    plain = plain.replace(sp.erf, lambda inner: sp.erf(_factored(inner)))
    numerator, denominator = sp.together(plain).as_numer_denom()
    if sp.expand(numerator) == 0:
        return bool(sp.expand(denominator) != 0)
    return bool(sp.simplify(expression) == 0)


def _factored(expression: sp.Expr) -> sp.Expr:
    return sp.factor(sp.together(sp.expand_power_exp(expression)))
