"""A SymPy definition as a function on balls, with its slope by forward-mode differentiation.

Every result holds for all points of its argument balls, however wide. A ball that is not finite
means that nothing is known, and Arb lets it `contain` any number: test `is_finite()` first.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce
from typing import NamedTuple

import sympy as sp
from flint import arb, fmpq

from derivations.errors import InputError

ZERO, ONE, UNKNOWN = arb(0), arb(1), arb("nan")


class Dual(NamedTuple):
    value: arb
    slope: arb


class Truth(NamedTuple):
    """What is certain of a condition, None being neither: on the balls, and just around them."""

    here: bool | None
    around: bool | None


Point = Sequence[arb]
Variables = tuple[sp.Symbol, ...]
Node = Callable[[Point], Dual]
Condition = Callable[[Point], Truth]

# Each function's value and slope.
FUNCTIONS: dict[type, Callable[[arb], tuple[arb, arb]]] = {
    sp.exp: lambda x: (value := x.exp(), value),
    sp.log: lambda x: (x.log(), 1 / x),
    sp.sin: lambda x: (x.sin(), x.cos()),
    sp.cos: lambda x: (x.cos(), -x.sin()),
    sp.sinh: lambda x: (x.sinh(), x.cosh()),
    sp.cosh: lambda x: (x.cosh(), x.sinh()),
    sp.tanh: lambda x: (x.tanh(), _square(x.sech())),
    sp.atan: lambda x: (x.atan(), 1 / (1 + _square(x))),
    sp.erf: lambda x: (x.erf(), _bell(x)),
    sp.erfc: lambda x: (x.erfc(), -_bell(x)),
}

# The signs of left - right for which each relation is true.
SIGNS = {"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}


@cache
def ball_function(definition: sp.Expr, *variables: sp.Symbol) -> Callable[..., Dual]:
    """Compile `definition` into a function of one ball per variable.

    The slope is along the first variable; at a joint it spans the one-sided slopes. The function
    works at the precision of its caller, set with `working_precision`.
    """
    root = _node(definition, variables)

    def evaluate(*point: arb) -> Dual:
        result = root(point)
        return result if result.value.is_finite() else Dual(UNKNOWN, UNKNOWN)

    return evaluate


def hull(balls: Iterable[arb]) -> arb:
    """A ball around all of `balls`; unknown if there are none."""
    members = list(balls)
    if not members or not all(ball.is_finite() for ball in members):
        return UNKNOWN
    return reduce(arb.union, members)


def _power(base: arb, exponent: arb) -> arb:
    if exponent.is_zero():
        return ONE
    if not base.is_finite():
        return UNKNOWN
    if base > 0 or (base < 0 and exponent.is_integer()):
        return base**exponent
    # Arb's own power gives up on a ball around 0. A power is monotone on each side of it.
    if exponent > 0 and (base >= 0 or exponent.is_integer()):
        ends = [end**exponent for end in (base.lower(), base.upper()) if not end.is_zero()]
        return hull([ZERO, *ends])
    return UNKNOWN


def _square(x: arb) -> arb:
    return _power(x, arb(2))


def _bell(x: arb) -> arb:
    return 2 * (-_square(x)).exp() / arb.pi().sqrt()


def _add(a: Dual, b: Dual) -> Dual:
    return Dual(a.value + b.value, a.slope + b.slope)


def _multiply(a: Dual, b: Dual) -> Dual:
    return Dual(a.value * b.value, a.slope * b.value + a.value * b.slope)


def _moves(expression: sp.Basic, variables: Variables) -> bool:
    return bool(variables) and variables[0] in expression.free_symbols


def _node(expression: sp.Expr, variables: Variables) -> Node:
    if expression.is_Atom:
        return _leaf(expression, variables)
    node = _operation(expression, variables)
    if _moves(expression, variables):
        return node
    # A constant has slope 0 even where the chain rule would give 0 times infinity: sqrt(y) at 0.
    return lambda point: Dual(node(point).value, ZERO)


def _leaf(atom: sp.Expr, variables: Variables) -> Node:
    if atom in variables:
        index = variables.index(atom)
        slope = ZERO if index else ONE
        return lambda point: Dual(point[index], slope)
    if atom.is_Rational or atom.is_Float:
        exact = sp.Rational(atom)
        ratio = fmpq(int(exact.p), int(exact.q))
        return lambda _: Dual(arb(ratio), ZERO)
    if atom is sp.pi:
        return lambda _: Dual(arb.pi(), ZERO)
    if atom is sp.E:
        return lambda _: Dual(arb.const_e(), ZERO)
    if atom.is_number:  # infinite, imaginary or NaN
        return lambda _: Dual(UNKNOWN, UNKNOWN)
    raise InputError(f"Cannot enclose {atom}: it is not one of the variables {variables}.")


def _operation(expression: sp.Expr, variables: Variables) -> Node:
    if isinstance(expression, sp.Piecewise):
        return _piecewise(expression, variables)
    if expression.is_Pow:
        return _raised(*expression.args, variables=variables)
    if expression.is_Add or expression.is_Mul:
        combine = _add if expression.is_Add else _multiply
        operands = [_node(operand, variables) for operand in expression.args]
        return lambda point: reduce(combine, [operand(point) for operand in operands])
    if isinstance(expression, sp.Abs):  # SymPy turns sqrt(t**2) into this
        (inner,) = expression.args
        return _piecewise(sp.Piecewise((inner, inner > 0), (-inner, True)), variables)
    if expression.func not in FUNCTIONS:
        known = ", ".join(function.__name__ for function in FUNCTIONS)
        raise InputError(f"Cannot enclose {expression}. Write it with {known} or Piecewise.")
    function, argument = FUNCTIONS[expression.func], _node(expression.args[0], variables)

    def apply(point: Point) -> Dual:
        inner = argument(point)
        if not inner.value.is_finite():  # Arb would bound the sine of an undefined number
            return Dual(UNKNOWN, UNKNOWN)
        value, slope = function(inner.value)
        return Dual(value, slope * inner.slope)

    return apply


def _raised(base: sp.Expr, exponent: sp.Expr, *, variables: Variables) -> Node:
    base_node, exponent_node = _node(base, variables), _node(exponent, variables)
    exponent_moves = _moves(exponent, variables)

    def evaluate(point: Point) -> Dual:
        b, e = base_node(point), exponent_node(point)
        value = _power(b.value, e.value)
        slope = e.value * _power(b.value, e.value - 1) * b.slope
        return Dual(value, slope + value * b.value.log() * e.slope if exponent_moves else slope)

    return evaluate


def _piecewise(expression: sp.Expr, variables: Variables) -> Node:
    pieces = [
        (_node(piece, variables), _condition(condition, variables))
        for piece, condition in expression.args
    ]

    def evaluate(point: Point) -> Dual:
        values, slopes = [], []
        value_settled = False
        for piece, condition in pieces:
            here, around = condition(point)
            if around is False:
                continue
            result = piece(point)
            slopes.append(result.slope if result.value.is_finite() else UNKNOWN)
            if not value_settled and here is not False:
                values.append(result.value)
                value_settled = here is True
            if around:
                return Dual(hull(values), hull(slopes))
        return Dual(hull(values) if value_settled else UNKNOWN, UNKNOWN)

    return evaluate


def _condition(condition: sp.Basic, variables: Variables) -> Condition:
    if condition in (sp.true, sp.false):
        constant = Truth(bool(condition), bool(condition))
        return lambda _: constant
    if condition.is_Relational:
        return _comparison(condition, variables)
    if not isinstance(condition, sp.And | sp.Or):
        plain = condition.to_nnf(simplify=False)
        if plain == condition:
            raise InputError(f"Cannot decide {condition}. Join comparisons with & and |.")
        return _condition(plain, variables)
    parts = [_condition(part, variables) for part in condition.args]
    decisive = isinstance(condition, sp.Or)

    def join(truths: Sequence[bool | None]) -> bool | None:
        return decisive if decisive in truths else None if None in truths else not decisive

    return lambda point: Truth(*map(join, zip(*(part(point) for part in parts), strict=True)))


def _comparison(relation: sp.Basic, variables: Variables) -> Condition:
    left, right = _node(relation.lhs, variables), _node(relation.rhs, variables)
    true_signs, moves = SIGNS[relation.rel_op], _moves(relation, variables)

    def decide(point: Point) -> Truth:
        gap = left(point).value - right(point).value
        ruled_out = {-1: gap >= 0, 0: gap > 0 or gap < 0, 1: gap <= 0}
        answers = {sign in true_signs for sign, absent in ruled_out.items() if not absent}
        here = answers.pop() if len(answers) == 1 else None
        return Truth(here, here if ruled_out[0] or not moves else None)

    return decide
