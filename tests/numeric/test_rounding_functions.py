"""The bounds of the elementary functions, against mpmath and the budget in docs/verdicts.md."""

import math
from itertools import product

import mpmath as mp
import numpy as np
import pytest

from numeric.rounding import FLOAT32, FLOAT64, Allowance, Tracked, precision_of
from numeric.rounding.functions import load, slope_slack
from numeric.rounding.tracked import Context

HALF, U = precision_of("float16"), 2.0**-24

# Each function, and the size of the terms that cancel in its textbook form.
FUNCTIONS = {
    "sigmoid": (mp.sigmoid, 0.5),  # 1/2 + tanh(t/2)/2
    "softplus": (lambda t: mp.log1p(mp.exp(t)), 1),
    "tanh": (mp.tanh, 1),
    "erf": (mp.erf, 1),
    "erfc": (mp.erfc, 1),
    "exp": (mp.exp, 0),
    "expm1": (mp.expm1, 1),
    "log": (mp.log, 0),
    "log1p": (mp.log1p, 0.25),  # 1 + t is rounded once, and not 8 times
    "sinh": (mp.sinh, 1),
    "cosh": (mp.cosh, 1),
    "sin": (mp.sin, 0.25),
    "cos": (mp.cos, 0.25),
    "atan": (mp.atan, 0),
    "sqrt": (mp.sqrt, 0),
}
POINTS = [-3.0, -0.625, -0.0625, 0.03125, 0.75, 1.5, 3.125]


def points(name):
    return [t for t in POINTS if t > {"log": 0.5, "sqrt": 0.5, "log1p": -1}.get(name, -math.inf)]


def apply(name, *arguments, precision=FLOAT32, allowance=Allowance.STABLE):
    context = Context(precision, allowance)
    tracked = [Tracked(np.array([float(x)]), np.array([float(e)]), context) for x, e in arguments]
    with np.errstate(all="ignore"):
        return getattr(load("", context), name)(*tracked)


def close(value, rel=1e-9):
    return pytest.approx(float(value), rel=rel, abs=0)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(("precision", "own"), [(FLOAT32, 8), (HALF, 3)], ids=["32", "16"])
def test_a_functions_own_error(name, precision, own):
    function, cancelling = FUNCTIONS[name]
    for t in points(name):
        size = abs(function(t))
        weak = {"erfc": (t * t + 8) * (t > 0), "sinh": abs(t), "cosh": abs(t)}
        extra = size * weak.get(name, 0) if precision is FLOAT32 else 8 * 2**-13 * (name == "erf")
        stable = apply(name, (t, 0), precision=precision)
        assert stable.value == close(function(t))
        assert stable.error == close((own * size + extra) * precision.u + precision.underflow)
        if precision is FLOAT32:
            rescaled = abs(t) * mp.exp(t) if name.startswith("exp") else 0  # exp2(t * log2(e))
            textbook = apply(name, (t, 0), allowance=Allowance.TEXTBOOK)
            budget = own * max(size, cancelling) + extra + rescaled
            assert textbook.error == close(budget * U, rel=1e-5)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_passes_on_its_arguments_error_times_its_slope(name):
    function, error = FUNCTIONS[name][0], 0.25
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


@pytest.mark.parametrize(("name", "t"), [("log", 1), ("log1p", 0), ("exp", -math.inf)])
def test_an_error_that_reaches_a_pole_leaves_no_bound(name, t):
    assert apply(name, (t, 1.5)).error == math.inf


@pytest.mark.parametrize(("x", "p"), [(1.5, 2.5), (0.5, 2.5), (3, -1.5), (0.5, 0.25), (-1.5, 5)])
def test_a_power(x, p):
    value = x**p
    own = abs(value) * (8 + abs(p) + abs(math.log(abs(value)))) * U
    assert apply("power", (x, 0), (p, 0)).value == close(value)
    assert apply("power", (x, 0), (p, 0)).error == close(own)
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
        loose = getattr(load("", context), name)(context.exact(np.array([t, 0.5])))
        for point, error, extra in zip([t, 0.5], loose.error, [beyond * 2**-12, 0], strict=True):
            textbook = apply(name, (point, 0), allowance=Allowance.TEXTBOOK)
            assert error == close(textbook.error[0] + extra)
        assert context.saturated == beyond


def test_a_sigmoid_of_the_negative_is_not_taken_for_the_sigmoid():
    context = Context(FLOAT32, Allowance.STABLE)
    sigmoid, t = load("", context).sigmoid, context.exact(np.array([2.0]))
    negative = -t
    values = [sigmoid(x).value[0] for x in (t, negative, -negative)]
    assert values == [close(mp.sigmoid(x)) for x in (2, -2, 2)]


@pytest.mark.parametrize("allowance", Allowance)
def test_a_slope_worked_out_from_the_output_loses_what_cancels(allowance):
    context = Context(FLOAT32, allowance)
    outputs = context.exact(np.array([-0.75, 5, 0.25, 0.75]))
    slopes = context.exact(np.array([0.25, -0.25, 0.5, 0]))
    cancelled = np.array([0.5, 0.75, 0, 0]) * (allowance != Allowance.STABLE)
    assert (slope_slack(outputs, slopes) == 4 * U * cancelled).all()


def test_a_constant_is_exact_only_if_every_type_holds_it():
    real = load("", Context(FLOAT32, Allowance.STABLE)).real
    assert [real(c).error for c in (0.0, 1 / 64, -4.0, 255 / 64)] == [0] * 4
    for c in (0.1, -1 / 128, 257 / 64, -257 / 64):
        assert (real(c).value, real(c).error) == (c, abs(c) * U)
