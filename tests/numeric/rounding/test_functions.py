"""The bounds of the elementary functions, against mpmath."""

import math
from itertools import product

import mpmath as mp
import numpy as np
import pytest

from numeric.graph.running import Running
from numeric.rounding import FLOAT32, FLOAT64, Allowance, Tracked, precision_of
from numeric.rounding.functions import FUNCTIONS as TRACKED
from numeric.rounding.tracked import Context

HALF, U = precision_of("float16"), 2.0**-24

FUNCTIONS = {
    "softplus": lambda t: mp.log1p(mp.exp(t)),
    **{name: getattr(mp, name) for name in TRACKED if name not in ("softplus", "power")},
}
POINTS = [-3.0, -0.625, -0.0625, 0.03125, 0.75, 1.5, 3.125]


def points(name):
    return [t for t in POINTS if t > {"log": 0.5, "sqrt": 0.5, "log1p": -1}.get(name, -math.inf)]


def apply(name, *arguments, precision=FLOAT32, allowance=Allowance.STABLE):
    context = Context(precision, allowance)
    tracked = [Tracked(np.array([float(x)]), np.array([float(e)]), context) for x, e in arguments]
    with np.errstate(all="ignore"):
        return TRACKED[name](*tracked)


def close(value, rel=1e-9):
    return pytest.approx(float(value), rel=rel, abs=0)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("precision", [FLOAT32, HALF], ids=["32", "16"])
def test_a_functions_bound_holds_its_rounded_value_and_is_narrow(name, precision):
    for t in points(name):
        right, result = float(FUNCTIONS[name](t)), apply(name, (t, 0), precision=precision)
        assert result.value == close(right)
        most = abs(right) * precision.u**0.5 + precision.underflow
        assert abs(precision.round(np.array(right)) - right) <= result.error < most


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_passes_on_its_arguments_error_times_its_slope(name):
    function, error = FUNCTIONS[name], 0.25
    for t in points(name):
        reach = [t - error, t + error, *[0] * (abs(t) < error)]
        moved = max(abs(function(x) - function(t)) for x in reach)
        expected = error * max(abs(mp.diff(function, x)) for x in reach)
        if name.startswith(("exp", "log")):
            expected = moved
        elif name in ("sin", "cos"):
            expected = error
        elif name in ("sinh", "cosh"):
            expected = error * mp.cosh(abs(t) + error)
        elif name == "sqrt":
            expected = error / mp.sqrt(t)
        passed = apply(name, (t, error)).error - apply(name, (t, 0)).error
        assert moved <= passed[0] == close(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "width"),
    [("sigmoid", 1), *product(["tanh", "erf", "erfc", "sin", "cos"], [2]), ("sqrt", 10)],
)
def test_a_huge_error_moves_a_function_no_further_than_its_range(name, width):
    assert apply(name, (0, 100)).error == close(width, rel=1e-5)


@pytest.mark.parametrize(("name", "t"), [("log", 1), ("log1p", 0)])
def test_an_error_that_reaches_a_pole_leaves_no_bound(name, t):
    assert apply(name, (t, 1.5)).error == math.inf


@pytest.mark.parametrize(("x", "p"), [(1.5, 2.5), (0.5, 2.5), (3, -1.5), (0.5, 0.25), (-1.5, 5)])
def test_a_power(x, p):
    value = x**p
    own = apply("power", (x, 0), (p, 0)).error[0]
    assert apply("power", (x, 0), (p, 0)).value == close(value)
    assert U < own / abs(value) < U**0.5
    for dx, dp in [(0.125, 0), (0, 0.125), (0.125, 0.25)]:
        corners = list(product([abs(x) - dx, abs(x) + dx], [p - dp, p + dp]))
        slopes = [[abs(mp.diff(mp.power, c, order)) for c in corners] for order in ((1, 0), (0, 1))]
        passed = apply("power", (x, dx), (p, dp)).error[0] - own
        assert max(abs(b**q - abs(value)) for b, q in corners) <= passed
        assert passed == close(dx * max(slopes[0]) + dp * max(slopes[1]), rel=1e-5)


@pytest.mark.parametrize(("t", "roundings"), [(-0.42, 8), (-0.41, 264), (-0.36, 264), (-0.34, 8)])
def test_log1p_has_a_wider_allowance_on_one_stretch_of_float64(t, roundings):
    size = abs(math.log1p(t))
    assert apply("log1p", (t, 0), precision=FLOAT64).error == close(roundings * size * 2**-53)
    assert apply("log1p", (t, 0)).error == close(8 * size * U)


def test_the_tail_of_erfc_keeps_a_bound_where_its_square_overflows():
    assert apply("erfc", (1e200, 0), precision=FLOAT64).error == FLOAT64.underflow


def test_a_power_of_zero_is_exact():
    assert apply("power", (0, 0), (2.5, 0)).error == FLOAT32.underflow


@pytest.mark.parametrize(
    ("name", "safe", "large"),
    [("exp", [10], [10.5]), ("sinh", [-11], [-11.2]), ("power", [-7, 5], [-8.5, 5])],
)
def test_a_function_near_overflow_says_so(name, safe, large):
    for arguments in (safe, large):
        result = apply(name, *((x, 0) for x in arguments), precision=HALF)
        assert result.context.overflow == (arguments is large)


@pytest.mark.parametrize(
    ("name", "edge"),
    [
        ("sigmoid", math.log(2**12 - 1)),
        ("softplus", -math.log(math.expm1(2**-12))),
        ("tanh", math.atanh(1 - 2**-12)),
        ("erf", float(mp.erfinv(1 - 2**-12))),
    ],
)
def test_only_a_saturated_unit_may_lose_the_root_of_u(name, edge):
    for side, beyond in product([-1, 1], [False, True]):
        t = side * edge * (1 + (1e-6 if beyond else -1e-6))
        context = Context(FLOAT32, Allowance.SATURATED)
        loose = TRACKED[name](context.exact(np.array([t, 0.5])))
        for point, error, extra in zip([t, 0.5], loose.error, [beyond * 2**-12, 0], strict=True):
            textbook = apply(name, (point, 0), allowance=Allowance.TEXTBOOK)
            assert error == close(textbook.error[0] + extra)
        assert context.saturated == beyond


def test_a_sigmoid_of_the_negative_is_not_taken_for_the_sigmoid():
    context = Context(FLOAT32, Allowance.STABLE)
    sigmoid, t = TRACKED["sigmoid"], context.exact(np.array([2.0]))
    negative = -t
    values = [sigmoid(x).value[0] for x in (t, negative, -negative)]
    assert values == [close(mp.sigmoid(x)) for x in (2, -2, 2)]


def test_a_constant_is_exact_only_if_every_type_holds_it():
    real = Running(Context(FLOAT32, Allowance.STABLE)).number
    assert [real(c).error for c in (0.0, 1 / 64, -4.0, 255 / 64)] == [0] * 4
    for c in (0.1, -1 / 128, 257 / 64, -257 / 64):
        assert (real(c).value, real(c).error) == (c, abs(c) * U)


def test_a_sum_of_one_unbounded_term_stays_unbounded():
    context = Context(FLOAT32, Allowance.STABLE)
    x = Tracked(np.ones(1), np.full(1, np.inf), context)
    with np.errstate(invalid="ignore"):
        assert Running(context).summed(np.sum, x, scattered=False).error == np.inf
