"""Rounding in the safe direction."""

import math
import sys
from fractions import Fraction

import sympy as sp
from flint import arb, fmpq

from numeric.arb_precision import working_precision
from numeric.enclosure.balls import ball_function
from numeric.enclosure.intervals import ball_interval
from numeric.rademacher.inputs import Number, rational

PRECISION = 128
TINY = 1e-300  # more than underflow can take from any sum that fits in memory


def gamma(operations: int) -> float:
    """Twice the relative error of so many roundings, which also covers applying it in floats."""
    return (operations + 4) * 2.0**-52


def up(value: Number) -> float:
    """The least float64 that is not below `value`."""
    try:
        nearest = float(value)
    except OverflowError:
        return math.inf if value > 0 else -sys.float_info.max
    return nearest if nearest >= value else math.nextafter(nearest, math.inf)


def down(value: Number) -> float:
    return 0.0 - up(-value)


def ball(value: Number) -> arb:
    if isinstance(value, float):
        return arb(value)
    exact: Fraction = rational(value)
    return arb(fmpq(exact.numerator, exact.denominator))


def at_most(formula: sp.Expr, values: dict[sp.Symbol, Number]) -> float:
    """The value of `formula`, rounded up. It is inf where nothing is known."""
    with working_precision(PRECISION):
        result = ball_function(formula, *values)(*map(ball, values.values()))
        return ball_interval(result.value).high
