"""What a whole evaluation shows to a tap, and what it notes on the way."""

import numpy as np
import pytest

from numeric.case import as_case
from numeric.dense.reference import reference
from numeric.objective import Objective
from numeric.rounding import FLOAT32, FLOAT64, Allowance, Tracked, precision_of

HALF, BRAIN = precision_of("float16"), precision_of("bfloat16")
STABLE, TEXTBOOK, _ = Allowance
THETAS = [
    np.array([[0.5, -1, 0.25], [-0.75, 0.5, 1.5], [1, 0.25, 0.5]]),
    np.array([[0.25, 1, -0.5, 2], [-1.5, 0.5, 0.75, -1]]),
]
X = np.array([[1, -2], [0.5, 3], [-1.5, 0.25], [2, 1], [-0.5, -1]])
Y = np.array([[1, -2], [0.5, 1], [3, 0.25], [-1, 1], [2, -0.5]])
M, WITH_ONES = 5, np.column_stack([np.ones(5), X])
DELTAS = np.array([[1, -2, 0.5, 3, -1], [0.25, 1, -1.5, 2, 0.5]])


def close(value):
    return pytest.approx(value, rel=1e-9, abs=0)


def linear(**fields):
    return Objective(**{"hidden": "identity", "output": "identity", "loss": "squared"} | fields)


def run(thetas, lam, precision, allowance=STABLE, objective=None, put=None, data=(X, Y), **options):
    """The reference with `put[stage]` as (value, error) at that stage, and all that taps saw."""
    seen, objective = {}, objective or linear()

    def tap(stage, value, site):
        seen[stage, site.layer] = value, site
        if stage not in (put or {}):
            return value
        values, errors = (np.broadcast_to(part, value.value.shape) * 1.0 for part in put[stage])
        return Tracked(values, errors, value.context)

    case = as_case(thetas, *data, lam, objective)
    return reference(case, objective, precision, allowance, tap=tap, **options), seen


def test_a_mean_over_all_outputs_divides_by_their_number():
    mean, over_all = (
        run(THETAS, 0, FLOAT64, objective=linear(reduction=name))[0]
        for name in ("mean", "mean-all")
    )
    assert over_all.loss.value == close(mean.loss.value / 2)


def test_a_tap_on_the_weights_changes_the_forward_pass():
    found, _ = run([THETAS[0][:2]], 0, FLOAT64, put={"theta": (2, 0)})
    assert found.loss.value == close(((2 * WITH_ONES.sum(axis=1)[:, None] - Y) ** 2).sum() / 2 / M)


@pytest.mark.parametrize(
    ("weight", "x", "lam", "m", "overflow"),
    [
        (0, 32751, 0, 1, False),  # half the largest float16 is 32752
        (0, 40000, 0, 1, True),
        (120, 0, 0, 1, False),  # the squares of two weights
        (130, 0, 0, 1, True),
        (10, 0, 160, 4, False),  # lambda times the squares, before the division by 2 m
        (10, 0, 170, 4, True),
        (0.5, 0, 65000, 4, False),  # lambda times a weight, before the division by m
        (0.25, 0, 132000, 4, True),
        (1, 50, 0, 6, False),  # the sum of the costs
        (1, 50, 0, 7, True),
    ],
)
def test_a_sum_on_the_way_may_overflow(weight, x, lam, m, overflow):
    data, put = (np.full((m, 2), x), np.zeros((m, 1))), {"output-delta": (0, 0)}
    found, _ = run([[[0, weight, weight]]], lam, HALF, data=data, put=put)
    assert (found.overflow, found.ordinary) == (overflow, not overflow)


@pytest.mark.parametrize(
    ("miss", "m", "precision", "fitted"),
    [
        (2.0**-11, 2, FLOAT32, True),  # the labels are 3, so half of their digits is 3 * 2**-12
        (2.0**-10, 2, FLOAT32, False),
        (0, 15, BRAIN, True),
        (0, 16, BRAIN, False),  # a sum of 16 terms can itself lose half of the digits
    ],
)
def test_outputs_fit_when_the_deltas_vanish_to_half_the_digits(miss, m, precision, fitted):
    data = np.ones((m, 1)), np.full((m, 1), 3.0)
    assert run([[[3 + miss, 0]]], 0, precision, data=data)[0].fitted == fitted


def test_a_tap_sees_each_stage_of_each_layer():
    _, seen = run(THETAS, 0, FLOAT32, TEXTBOOK, linear(hidden="tanh"))
    z = THETAS[0] @ WITH_ONES.T
    delta = THETAS[1] @ np.vstack([np.ones(M), np.tanh(z)]) - Y.T
    assert seen["slope", 0][0].value == close(np.cosh(z) ** -2)
    assert seen["back-delta", 1][0].value == close(delta)
    assert seen["back-weights", 1][0].value == close(THETAS[1][:, 1:])
    assert [seen["gradient", layer][1].last for layer in (0, 1)] == [False, True]


@pytest.mark.parametrize(("hidden", "output"), [("tanh", "sigmoid"), ("elu", "softmax")])
def test_each_allowance_covers_those_before_it(hidden, output):
    objective, data = Objective(hidden, output), (X, np.eye(2)[[0, 1, 1, 0, 1]])
    found = [run(THETAS, 1, FLOAT32, each, objective, data=data)[0] for each in Allowance]
    for stable, textbook, saturated in zip(*(each.parts for each in found), strict=True):
        assert (stable.error < textbook.error).all()
        assert (textbook.error <= saturated.error).all()
