"""What each allowance adds to the output layer's bound, over the formulas' own errors."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from numeric import pieces
from numeric.objective import Objective
from numeric.rounding import FLOAT32, Allowance, Tracked
from numeric.rounding.functions import load
from numeric.rounding.heads import head
from numeric.rounding.tracked import Context

U, EDGE = 2.0**-24, 2.0**-12
STABLE, TEXTBOOK, SATURATED = Allowance
SIGMOID, SOFTMAX = Objective(), Objective(output="softmax")


def close(value, rel=1e-9):
    return pytest.approx(np.array(value, dtype=float), rel=rel, abs=0)


def column(context, values, error=0.0):
    values = np.array(values, dtype=float).reshape(len(values), -1)
    return Tracked(values, np.full(values.shape, error), context)


def stub(costs=0, deltas=0):
    """Formula text with exact results, which leaves only what the head adds."""
    return f"""
Tracked = type(real(0.0))
def fixed(values, error):
    return lambda z, *_: Tracked(0*z.value + values, 0*z.value + error, z.context)
cost, delta = fixed({costs}, 0), fixed({deltas}, 0)
"""


def evaluate(objective, allowance, z, y, stable="", textbook=None, error=0.0):
    context, source = Context(FLOAT32, allowance), pieces.formula_source(objective)
    plain = source + (pieces.chain_source(objective) if textbook is None else textbook)
    with np.errstate(all="ignore"):
        logits, labels = column(context, z, error), column(context, y)
        return head(load(source + stable, context), plain, logits, labels, objective)


def losing(cost_error, delta_error):
    """A textbook form with these errors."""
    errors = f"fixed(0, float('{cost_error}')), fixed(0, float('{delta_error}'))"
    return f"{stub()}cost, delta = {errors}\n"


def test_the_textbook_cross_entropy_loses_the_digits_of_one_minus_h():
    z = 6.0
    h = 1 / (1 + math.exp(-z))
    cost = -math.log1p(-h)
    found = evaluate(SIGMOID, TEXTBOOK, [z], [0], stub(cost), error=0.5)
    # h is off by 8 u h, over 1 - h. The logarithm, 1 - y, a product and a sum add 11 u.
    textbook = (8 * h / (1 - h) + 11 * cost) * U
    assert found.costs.error == close([[textbook + 2 * U * cost]], rel=1e-3)
    assert evaluate(SIGMOID, STABLE, [z], [0], stub(cost)).costs.error == 0


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_a_loss_without_a_logarithm_has_no_other_form(loss):
    found = evaluate(Objective(loss=loss), SATURATED, [30], [0], stub(-2, 1), losing(1, 1))
    assert (found.costs.error, found.deltas.error, found.cost_sizes) == (0, 0, 2)


@pytest.mark.parametrize("allowance", [TEXTBOOK, SATURATED])
@pytest.mark.parametrize(("objective", "z"), [(SIGMOID, -3), (SIGMOID, 8.3), (SOFTMAX, 50)])
def test_short_of_saturation_the_textbook_error_counts_in_full(objective, z, allowance):
    found = evaluate(objective, allowance, [z], [0.5], stub(3, 1), losing(0.25, 0.125))
    sizes = 3 + abs(z)  # softplus(z) - y*z passes through the size of y*z twice
    assert (found.cost_sizes, found.costs.value) == (sizes, 3)
    assert (found.costs.error, found.deltas.error) == (0.25 + 2 * U * sizes, 0.125)
    assert not (objective.softmax and found.costs.context.saturated)


@pytest.mark.parametrize("z", [-8.4, 8.4])
@pytest.mark.parametrize(
    ("lost", "allowed"), [(1e-3, 1e-3), (1, 32 * EDGE), (math.inf, 32 * U), (math.nan, 32 * U)]
)
def test_past_saturation_the_textbook_allowance_stops_growing(z, lost, allowed):
    found = evaluate(SIGMOID, TEXTBOOK, [z], [0], stub(), losing(lost, lost))
    assert (found.costs.error, found.deltas.error) == (allowed, allowed)


def ends(tracked):
    return np.stack([tracked.value - tracked.error, tracked.value + tracked.error], axis=-1)


def near(*values):
    return pytest.approx(np.array(values), abs=0.02)


def test_a_confidently_wrong_unit_may_lose_its_delta_and_its_cost_down_to_the_edge():
    found = evaluate(SIGMOID, SATURATED, [9, 9, 1], [0, 1, 0])
    assert ends(found.costs)[:, 0] == near([-math.log(2 * EDGE), 9], [0, 0], [1.313, 1.313])
    assert ends(found.deltas)[:, 0] == near([0, 1], [0, 0], [0.731, 0.731])
    assert not found.costs.context.open_ended


@pytest.mark.parametrize("z", [20, 50, 1000])
def test_an_output_with_no_digits_left_may_have_any_cost_but_a_negative_one(z):
    wrong, right = (evaluate(SIGMOID, SATURATED, [z], [y]) for y in (0, 1))
    assert (ends(wrong.costs)[0, 0], ends(wrong.deltas)[0, 0]) == (near(0, z), near(0, 2))
    assert (ends(right.costs)[0, 0], ends(right.deltas)[0, 0]) == (near(0, 0), near(0, 0))
    assert (wrong.costs.context.open_ended, right.costs.context.open_ended) == (True, False)


def test_a_lost_softmax_output_reaches_its_own_sample_and_only_if_it_is_labelled():
    z, y = [[0, 0, 0], [0, 0, 0], [-20, -20, 0]], [[0, 1, 1], [0, 0, 0], [1, 0, 0]]
    found = evaluate(SOFTMAX, SATURATED, z, y)
    assert ends(found.deltas)[:, 0] == near([0, 0.5], [0, 0.5], [-1, 0])
    assert ends(found.costs)[2, 0] == near(-math.log(EDGE), 20 + math.log(2))
    assert found.deltas.error[:, 1:].max() < 8 * EDGE > found.costs.error[:, 1:].max()
    assert found.costs.context.saturated


@pytest.mark.parametrize("objective", [SIGMOID, SOFTMAX])
def test_a_loss_that_does_not_magnify_its_output_loses_next_to_nothing(objective):
    quartic = Objective(output=objective.output, loss="(h - y)**4")
    found = evaluate(quartic, SATURATED, [0, -20], [0, 1])
    assert found.deltas.error.max() < 0.02 > found.costs.error.max()


def test_many_classes_are_no_saturation():
    z, y = np.linspace(-4, 4, 1000), np.eye(1000)[0]
    assert np.exp(z[0]) / np.exp(z).sum() < EDGE
    assert not evaluate(SOFTMAX, TEXTBOOK, z, y).costs.context.saturated


@pytest.mark.parametrize("shift", [90, -90])
def test_an_unshifted_softmax_breaks_down_in_its_own_sample_alone(shift):
    found = evaluate(SOFTMAX, SATURATED, [[shift, 0], [shift, 0]], [[1, 1], [0, 0]])
    assert found.deltas.error[:, 0].min() >= 1
    assert found.deltas.error[:, 1].max() < 100 * U


def test_an_output_that_is_no_probability_never_counts_as_lost():
    objective = Objective(output="identity", loss="(h - y)**4")
    found = evaluate(objective, SATURATED, [-10], [1], stub(3, 1), losing(0.25, math.nan))
    assert (found.costs.error, found.deltas.error, found.cost_sizes) == (0.25, math.inf, 3)


@pytest.mark.parametrize(
    ("output", "cancelled"),
    [("tanh", math.tanh(2) - math.cosh(2) ** -2), ("sigmoid", 0), ("identity", 0)],
)
def test_an_output_slope_may_be_worked_out_from_the_output(output, cancelled):
    found = evaluate(Objective(output=output, loss="squared"), TEXTBOOK, [2], [4], stub())
    assert found.deltas.error == close([[4 * U * cancelled * (4 - math.tanh(2))]])


def test_no_slack_times_an_infinite_slope_adds_nothing():
    endless = stub() + "distance_slope = fixed(float('inf'), 0)\n"
    assert (
        evaluate(Objective(output="tanh", loss="squared"), STABLE, [2], [4], endless).deltas.error
        == 0
    )


@pytest.mark.parametrize(
    ("allowance", "labels", "slack"),
    [
        (STABLE, [0.5, 0.25, 0.125], 0),
        (TEXTBOOK, [0.5, 0.25, 0.125], 3 * U),
        (TEXTBOOK, [0.5, 0.25, 0.25 - U], U),
        (TEXTBOOK, [0.5, 0.25, 0.25], 0),
    ],
)
def test_the_sums_of_a_softmax(allowance, labels, slack):
    context, seen = Context(FLOAT32, allowance), {}
    f = SimpleNamespace(
        term=lambda z: seen.setdefault("z", z) and column(context, [1, 2, 4], 0.25),
        normaliser=lambda S: seen.setdefault("S", S),
        share=lambda e, S: e,
        pull=lambda *_: column(context, [1, -2, 0.5]),
        cost=lambda z, *_: z,
        delta=lambda z, h, L, P, y: seen.setdefault("P", P),
    )
    objective = Objective(output="softmax", loss="squared")
    head(f, "", column(context, [1, 5, 3]), column(context, labels), objective)
    assert seen["z"].value.ravel().tolist() == [-4, 0, -2]
    assert (seen["S"].value, seen["S"].error) == (7, close([7.75 * (1 + U) ** 2 - 7]))
    assert (seen["P"].value, seen["P"].error) == (-0.5, close([3.5 * (2 * U + U * U) + slack]))


@pytest.mark.parametrize(
    ("z", "overflow", "saturated"),
    [([87, 87], False, False), ([87.5, 87.5], True, False), ([0, 8.3], False, False),
     ([-88, 0], True, True), ([0, 8.4], False, True)],
)  # fmt: skip
def test_a_softmax_flags_unshifted_overflow_and_lost_outputs(z, overflow, saturated):
    context = evaluate(SOFTMAX, STABLE, z, [1, 0]).costs.context  # 2 exp(87.34) is half the largest
    assert (context.overflow, context.saturated) == (overflow, saturated)
