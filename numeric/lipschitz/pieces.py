"""A definition cut at its joints, into formulas without cases.

All work is on t >= 0: the negative half of rho is the positive half of rho(-t).
"""

from collections.abc import Iterator, Sequence
from functools import cmp_to_key
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from derivations.symbols import t
from numeric.enclosure.balls import SIGNS
from numeric.lipschitz.algebra import ball_of, sign_changes, vanishes
from numeric.lipschitz.ranges import Unsettled

MAX_PIECES = 64


class Piece(NamedTuple):
    """The function equals `formula` strictly between `start` and `end`."""

    start: sp.Expr
    end: sp.Expr
    formula: sp.Expr


def sign(number: sp.Expr) -> int:
    ball = ball_of(number)
    if ball > 0 or ball < 0:
        return 1 if ball > 0 else -1
    if ball.is_finite() and vanishes(number):
        return 0
    raise Unsettled


def _compare(a: sp.Expr, b: sp.Expr) -> int:
    return (a is sp.oo) - (b is sp.oo) if sp.oo in (a, b) else sign(a - b)


def _in_order(points: Sequence[sp.Expr]) -> list[sp.Expr]:
    first, *rest = ordered = sorted(points, key=cmp_to_key(_compare))
    return [first, *(b for a, b in zip(ordered, rest, strict=False) if _compare(a, b))]


def _innermost(formula: sp.Expr) -> sp.Basic | None:
    """The simplest comparison or absolute value that holds no other."""
    kinds = (sp.core.relational.Relational, sp.Abs)
    plain = [
        node for node in formula.atoms(*kinds) if not any(part.has(*kinds) for part in node.args)
    ]
    return min(plain, key=sp.default_sort_key, default=None)


def _gap(choice: sp.Basic) -> sp.Expr:
    return choice.lhs - choice.rhs if choice.is_Relational else choice.args[0]


def _chosen(formula: sp.Expr, choice: sp.Basic, point: sp.Expr) -> sp.Expr:
    side = sign(_gap(choice).xreplace({t: point}))
    outcome = sp.S(side in SIGNS[choice.rel_op]) if choice.is_Relational else side * _gap(choice)
    try:
        return formula.xreplace({choice: outcome})
    except TypeError:  # SymPy's answer to a comparison with 1/0
        raise Unsettled from None


def value_at(formula: sp.Expr, point: sp.Expr) -> sp.Expr:
    """The exact value, from the case that owns the point."""
    while (choice := _innermost(formula)) is not None:
        formula = _chosen(formula, choice, point)
    return formula.xreplace({t: point})


def cut(formula: sp.Expr) -> list[Piece]:
    """The pieces of t > 0, in order. One ends at 1, where max(1, t) turns. Raises `Unsettled`."""
    pieces: list[Piece] = []
    for start, end in pairwise((sp.S.Zero, sp.S.One, sp.oo)):
        for piece in _cut(Piece(start, end, formula)):
            pieces.append(piece)
            if len(pieces) > MAX_PIECES:
                raise Unsettled
    return pieces


def _cut(piece: Piece) -> Iterator[Piece]:
    choice = _innermost(piece.formula)
    if choice is None:
        yield piece
        return
    inside = [
        point
        for point in sign_changes(_gap(choice))
        if _compare(piece.start, point) < 0 < _compare(piece.end, point)
    ]
    for start, end in pairwise(_in_order([piece.start, *inside, piece.end])):
        sample = start + 1 if end is sp.oo else (start + end) / 2
        yield from _cut(Piece(start, end, _chosen(piece.formula, choice, sample)))


def mean(first: Sequence[Piece], second: Sequence[Piece], weight: int) -> list[Piece]:
    """The pieces of (first + weight * second) / 2."""

    def formula(pieces: Sequence[Piece], start: sp.Expr) -> sp.Expr:
        return next(piece.formula for piece in pieces if _compare(start, piece.end) < 0)

    joints = _in_order([*(piece.start for piece in (*first, *second)), sp.oo])
    return [
        Piece(start, end, (formula(first, start) + weight * formula(second, start)) / 2)
        for start, end in pairwise(joints)
    ]


class _Tanh(sp.Function):  # type: ignore[misc]
    """SymPy's slope 1 - tanh**2 hides how fast it decays."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.cosh(self.args[0]) ** -2


class _Softplus(sp.Function):  # type: ignore[misc]
    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return (1 + sp.tanh(self.args[0] / 2)) / 2


def slope_of(piece: Piece) -> Piece:
    """The derivative, in a form whose tails `range_over` can bound."""
    formula = piece.formula.replace(sp.tanh, _Tanh)
    # These two have quotients of exponentials as slopes, whose growth cancels only if it is linear.
    for power in sorted(formula.atoms(sp.exp), key=sp.default_sort_key, reverse=True):
        if not (argument := power.args[0]).diff(t).is_Rational:
            sigmoid, softplus = (1 - _Tanh(argument / 2)) / 2, _Softplus(argument)
            formula = formula.xreplace({1 / (1 + power): sigmoid, sp.log(1 + power): softplus})
    slope = formula.diff(t).replace(_Softplus, lambda argument: sp.log(1 + sp.exp(argument)))
    # The growth of sinh / cosh**2 cancels only once both are powers of cosh.
    slope = slope.replace(sp.sinh, lambda argument: sp.tanh(argument) * sp.cosh(argument))
    return piece._replace(formula=slope.replace(_Tanh, sp.tanh))
