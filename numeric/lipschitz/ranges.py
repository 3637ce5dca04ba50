"""Interval arithmetic that reaches to infinity.

A ball cannot hold a half line, and spills over the limits that tanh and sin only touch. A `Range`
keeps its two ends instead. On a tail it also keeps a rate of growth, so that t exp(-t) comes out
small and not as infinity times zero.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import sympy as sp
from flint import arb, fmpq

from derivations.symbols import t
from numeric.enclosure.balls import ONE, ZERO, ball_function
from numeric.enclosure.intervals import ball_interval

INF = arb("inf")
FASTEST_RATE = 1e6


class Unsettled(Exception):
    """The method at hand can say nothing. The message, if any, is for the user."""


class Range(NamedTuple):
    """The values c exp(rate t) t**degree with c real and low <= c <= high. The ends are exact."""

    low: arb
    high: arb
    rate: Fraction | int = 0
    degree: Fraction | int = 0

    @property
    def growth(self) -> tuple[Fraction | int, Fraction | int]:
        return self.rate, self.degree

    @property
    def size(self) -> arb:
        return max(-self.low, self.high)


def down(ball: arb) -> arb:
    return ball.lower() if ball.is_finite() else -INF


def up(ball: arb) -> arb:
    return ball.upper() if ball.is_finite() else INF


def as_ball(number: Fraction | float) -> arb:
    return arb(fmpq(*number.as_integer_ratio()))


def range_over(formula: sp.Expr, start: arb, end: arb) -> Range:
    """The values of `formula` for t from `start` to `end`, which may be INF if start >= 1.

    Success proves the formula defined and continuous there. Otherwise raises `Unsettled`.
    """
    cell = _Cell(start, end)
    return cell.flat(cell.evaluate(formula))


# The increasing functions, each with the ends of its range.
_INCREASING: dict[type, tuple[Callable[[arb], arb], Callable[[], tuple[arb, arb]]]] = {
    sp.exp: (arb.exp, lambda: (ZERO, INF)),
    sp.log: (arb.log, lambda: (-INF, INF)),
    sp.sinh: (arb.sinh, lambda: (-INF, INF)),
    sp.tanh: (arb.tanh, lambda: (-ONE, ONE)),
    sp.erf: (arb.erf, lambda: (-ONE, ONE)),
    sp.atan: (arb.atan, lambda: (down(-arb.pi() / 2), up(arb.pi() / 2))),
}


def _increasing(kind: type, x: Range) -> Range:
    function, limits = _INCREASING[kind]
    least, most = limits()
    return Range(max(least, down(function(x.low))), min(most, up(function(x.high))))


def _times(a: Range, b: Range) -> Range:
    lows, highs = [], []
    for p in (a.low, a.high):
        for q in (b.low, b.high):
            if p.is_finite() and q.is_finite():
                low, high = down(p * q), up(p * q)
            else:  # an infinite end is never reached, so zero times it is zero
                low = high = (
                    ZERO if p.is_zero() or q.is_zero() else INF if (p > 0) == (q > 0) else -INF
                )
            lows.append(low)
            highs.append(high)
    return Range(min(lows), max(highs), a.rate + b.rate, a.degree + b.degree)


def _negated(x: Range) -> Range:
    return x._replace(low=-x.high, high=-x.low)


def _absolute(x: Range) -> Range:
    return x._replace(low=max(x.low, -x.high, ZERO), high=x.size)


def _reciprocal(x: Range) -> Range:
    if x.high < 0:
        return _negated(_reciprocal(_negated(x)))
    if not x.low > 0:
        raise Unsettled
    return Range(max(ZERO, down(1 / x.high)), up(1 / x.low), -x.rate, -x.degree)


def _power(x: Range, exponent: Fraction) -> Range:
    if exponent < 0:
        return _reciprocal(_power(x, -exponent))
    if exponent.denominator == 1 and exponent % 2 == 0:
        x = _absolute(x)
    elif exponent.denominator != 1 and x.low < 0:
        raise Unsettled
    low, high = (end if end.is_zero() else end ** as_ball(exponent) for end in (x.low, x.high))
    least = ZERO if x.low >= 0 else -INF
    return Range(max(least, down(low)), up(high), x.rate * exponent, x.degree * exponent)


def _wave(function: Callable[[arb], arb], x: Range) -> Range:
    ball = function(x.low.union(x.high)) if x.size.is_finite() else INF
    return Range(max(-ONE, down(ball)), min(ONE, up(ball)))


class _Cell:
    def __init__(self, start: arb, end: arb) -> None:
        self.start, self.is_tail = start, not end.is_finite()
        variable = Range(ONE, ONE, degree=1) if self.is_tail else Range(start, end)
        self.known: dict[sp.Expr, Range] = {t: variable}

    def evaluate(self, node: sp.Expr) -> Range:
        if node not in self.known:
            self.known[node] = self._operation(node)
        return self.known[node]

    def flat(self, x: Range, unit: tuple[Fraction | int, Fraction | int] = (0, 0)) -> Range:
        """Plain bounds on `x` divided by the growth `unit`."""
        rate, degree = x.rate - unit[0], x.degree - unit[1]
        if not (rate or degree):
            return Range(x.low, x.high)
        if (rate, degree) < (0, 0):
            factor = Range(ZERO, self._crest(rate, degree))
        else:
            factor = Range(max(ZERO, down(1 / self._crest(-rate, -degree))), INF)
        return _times(Range(x.low, x.high), factor)

    def _crest(self, rate: Fraction | int, degree: Fraction | int) -> arb:
        """The most that a decaying exp(rate t) t**degree reaches on the tail."""
        at = self.start.max(as_ball(Fraction(degree) / -rate)) if rate else self.start
        return up((as_ball(rate) * at).exp() * at ** as_ball(degree))

    def _plus(self, a: Range, b: Range) -> Range:
        growth = max(a.growth, b.growth)
        a, b = self.flat(a, growth), self.flat(b, growth)
        return Range(down(a.low + b.low), up(a.high + b.high), *growth)

    def _exp(self, x: Range) -> Range:
        if x.growth >= (0, 1):
            per_t = self.flat(x, (0, 1))
            if per_t.high < 0:
                rate = max(ball_interval(per_t.high).high, -FASTEST_RATE)
                return Range(ZERO, ONE, Fraction(rate))
            if per_t.low > 0:
                rate = min(ball_interval(per_t.low).low, FASTEST_RATE)
                return Range(ONE, INF, Fraction(rate))
        return _increasing(sp.exp, self.flat(x))

    def _log(self, x: Range) -> Range:
        if not x.low > 0:
            raise Unsettled
        if x.rate and not x.degree:
            rate = as_ball(x.rate)
            return self._plus(_increasing(sp.log, x), Range(down(rate), up(rate), degree=1))
        return _increasing(sp.log, self.flat(x))

    def _operation(self, node: sp.Expr) -> Range:
        if not node.args:
            ball = ball_function(node)().value
            if not ball.is_finite():
                raise Unsettled
            return Range(down(ball), up(ball))
        if self.is_tail and node.func is sp.exp:
            shift, moving = node.args[0].as_independent(t, as_Add=True)
            rate, rest = moving.as_coeff_Mul()
            if rest == t:
                exact = Fraction(int(rate.p), int(rate.q))
                return self._exp(self.evaluate(shift))._replace(rate=exact)
        x, *others = map(self.evaluate, node.args)
        if node.is_Add or node.is_Mul:
            return reduce(self._plus if node.is_Add else _times, others, x)
        if node.is_Pow and node.exp.is_Rational:
            return _power(x, Fraction(int(node.exp.p), int(node.exp.q)))
        if node.is_Pow:
            return self._exp(_times(self._log(x), others[0]))
        return self._function(node.func, x)

    def _function(self, kind: type, x: Range) -> Range:
        if kind is sp.exp:
            return self._exp(x)
        if kind is sp.log:
            return self._log(x)
        if kind is sp.cosh and x.growth >= (0, 1):
            return _times(Range(ONE / 2, ONE), self._exp(_absolute(x)))
        x = self.flat(x)
        if kind is sp.cosh:
            x = _absolute(x)
            return Range(max(ONE, down(x.low.cosh())), up(x.high.cosh()))
        if kind is sp.erfc:
            return self._plus(Range(ONE, ONE), _negated(_increasing(sp.erf, x)))
        if kind in (sp.sin, sp.cos):
            return _wave(arb.sin if kind is sp.sin else arb.cos, x)
        if kind in _INCREASING:
            return _increasing(kind, x)
        raise Unsettled
