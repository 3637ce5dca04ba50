import math
from fractions import Fraction

import mpmath
import pytest
import sympy as sp
from flint import arb, ctx
from hypothesis import given
from hypothesis import strategies as st

from derivations.errors import InputError
from numeric.enclosure.balls import ball_function
from numeric.enclosure.intervals import Interval, ball_interval

t, y = sp.symbols("t y", real=True)
RELU = sp.Piecewise((t, t > 0), (0, True))
SMOOTH = [
    1 / (1 + sp.exp(-t)),
    t * sp.tanh(sp.log(1 + sp.exp(t))),
    t * sp.erf(t / sp.sqrt(2)) + sp.erfc(t) / sp.sqrt(sp.pi),
    sp.sin(t) * sp.cos(2 * t) + sp.atan(t),
    sp.sinh(t) / sp.cosh(t / 3) + sp.E,
    t**2 - t**3 + sp.sqrt(1 + t**2),
    2**t + (1 + t**2) ** t,
]


@pytest.mark.slow
@pytest.mark.parametrize("definition", SMOOTH, ids=str)
@given(centre=st.integers(-32, 32), width=st.sampled_from([0, 2**-10, 1]), at=st.integers(-4, 4))
def test_a_ball_holds_the_value_and_slope_at_each_of_its_points(definition, centre, width, at):
    with ctx.workprec(80):
        value, slope = ball_function(definition, t)(arb(centre / 8, width))
    function = sp.lambdify(t, definition, "mpmath")
    with mpmath.workprec(300):
        point = mpmath.mpf(centre / 8 + width * at / 4)
        for ball, right in [(value, function(point)), (slope, mpmath.diff(function, point))]:
            interval = ball_interval(ball)
            # The margin is for mpmath's finite differences, where the true slope is 0.
            assert interval.low <= right + 1e-60
            assert interval.high >= right - 1e-60
            assert width == 1 or interval.high - interval.low <= (1 + abs(right)) * (
                1e-15 + 1e3 * width
            )


def test_a_joint_has_an_exact_value_and_both_slopes():
    value, slope = ball_function(RELU, t)(arb(0))
    assert value.is_zero()
    assert slope.contains(0) and slope.contains(1) and slope < 1.001 and slope > -0.001


def test_beside_a_joint_there_is_one_slope():
    assert ball_function(RELU, t)(arb(5e-324)).slope == 1
    assert ball_function(RELU, t)(arb(-5e-324)).slope == 0


def test_a_ball_across_a_joint_takes_both_pieces():
    step = sp.Piecewise((5, (t > -1) & (t < 1)), (7, (t >= 1) | (t < -4)), (9, True))
    function = ball_function(step, t)
    assert [function(arb(x)).value for x in (0, 1, -1, -5)] == [5, 7, 9, 7]
    across = function(arb(1, 0.5)).value
    assert across.is_finite() and across.contains(5) and across.contains(7)


def test_a_condition_on_the_label_is_no_joint():
    function = ball_function(sp.Piecewise((2 * t, y >= 1), (-t, True)), t, y)
    assert function(arb(3), arb(1)).slope == 2


def test_a_square_across_zero_is_finite():
    value, slope = ball_function(t**2, t)(arb(0, 2))
    assert value.is_finite() and value.contains(0) and value.contains(4)
    assert slope.is_finite() and slope.contains(-4) and slope.contains(4)


@pytest.mark.parametrize(
    "definition", [sp.log(t), sp.sqrt(t), sp.sin(sp.log(t)), sp.Piecewise((t, t > 0))], ids=str
)
def test_an_undefined_value_has_no_slope_either(definition):
    for ball in ball_function(definition, t)(arb(-1)):
        assert ball_interval(ball) == Interval(-math.inf, math.inf)


def test_an_unknown_function_is_refused():
    with pytest.raises(InputError, match="gamma"):
        ball_function(sp.gamma(t), t)


def test_intervals_round_outward():
    with ctx.workprec(200):
        third, tiny, huge = (
            ball_interval(x) for x in (arb(1) / 3, arb(-800).exp(), arb(800).exp())
        )
    assert Fraction(third.low) < Fraction(1, 3) < Fraction(third.high)
    assert third.high == math.nextafter(third.low, 1)
    assert tiny == Interval(0.0, 5e-324)
    assert huge == Interval(math.nextafter(math.inf, 0), math.inf)
    assert ball_interval(arb(0.1)) == Interval(0.1, 0.1)


def test_nan_is_infinitely_far_from_any_interval():
    assert list(Interval(1.0, 2.0).distance([0, 1.5, 5, math.nan])) == [1, 0, 3, math.inf]
    assert Interval(-math.inf, math.inf).distance(math.nan) == math.inf
