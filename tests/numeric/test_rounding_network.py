"""The bounds of a whole network, against Higham's formulas with the roundings counted by hand.

Taps put known values and errors into each stage, so that each is judged apart. In float16 even
the terms for underflow show.
"""

from fractions import Fraction

import numpy as np
import pytest

from numeric.case import as_case
from numeric.objective import Objective
from numeric.rounding import FLOAT32, FLOAT64, Allowance, Tracked, precision_of, reference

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


def gamma(precision, n):
    return float((1 + Fraction(precision.u)) ** n - 1)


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


@pytest.mark.parametrize("precision", [HALF, BRAIN, FLOAT32], ids=lambda p: p.name)
@pytest.mark.parametrize(("lam", "biases"), [(0, False), (3, False), (3, True)])
def test_the_bound_of_the_loss(precision, lam, biases):
    objective, put = linear(penalize_bias=biases), {"costs": (DELTAS, 2.0**-22)}
    found, seen = run(THETAS, lam, precision, objective=objective, put=put)
    u, tiny, factor = precision.u, precision.underflow, lam / (2 * M)
    squares = sum((theta**2).sum() for theta in THETAS)
    penalty = factor * sum((theta[:, 0 if biases else 1 :] ** 2).sum() for theta in THETAS)
    assert found.loss.value == close(DELTAS.sum() / M + penalty)
    assert found.scales[0] == close(abs(DELTAS).sum() / M + penalty)

    # 4 roundings for a factor, 2 for each layer's penalty, and in wide types 1 for each weight.
    joins = 4 + 2 * 2 + 17 * (precision is FLOAT32 and lam > 0)
    passed = 10 * (2.0**-22 / M + tiny)
    costs = seen["costs", 1][0].size.sum() / M
    expected = passed + (costs + passed) * gamma(precision, 10 + joins)
    if lam:
        passed = factor * (squares * u + 17 * tiny) + 17 * tiny
        expected += passed + (factor * squares + passed) * gamma(precision, 17 + joins)
        expected += 2 * tiny * (squares + 1)  # lambda may itself be subnormal
    assert found.loss.error == close(expected)


@pytest.mark.parametrize("allowance", [STABLE, TEXTBOOK])
@pytest.mark.parametrize("expanded", [False, True])
@pytest.mark.parametrize(("lam", "biases"), [(0, False), (3, False), (3, True)])
def test_the_bound_of_a_gradient(allowance, expanded, lam, biases):
    theta, tiny, error = THETAS[0][:2], HALF.underflow, 2.0**-9
    objective, put = linear(penalize_bias=biases), {"output-delta": (DELTAS, error)}
    found, _ = run([theta], lam, HALF, allowance, objective, put, expanded=expanded)
    penalty = lam / M * theta * [biases, 1, 1]
    sizes = abs(DELTAS) @ abs(WITH_ONES) / M
    assert found.grads[0].value == close(DELTAS @ WITH_ONES / M + penalty)
    assert found.scales[1] == close(sizes + abs(penalty))

    grown = gamma(HALF, M + 4)  # the sum over the samples, and 4 roundings for its factor
    largest = (abs(DELTAS) + error + M * tiny) @ abs(WITH_ONES) / M
    expected = largest * (1 + grown) - sizes + 2 * tiny + 2 * M * tiny
    if lam:
        slopes = 2 * abs(theta)
        expected += lam / (2 * M) * (slopes * (HALF.u + grown) + tiny) + 2 * tiny * (slopes + 1)
    apart = abs(Y.T) + expanded * abs(theta) @ abs(WITH_ONES.T)  # as in X'X theta - X'y
    if allowance == TEXTBOOK:
        expected += 2 * gamma(HALF, M) * apart @ abs(WITH_ONES) / M
    assert found.grads[0].error == close(expected)

    plain, _ = run([theta], lam, HALF, allowance, objective, put)
    multiplied_out = gamma(HALF, M + 2 * 6 + 4) * (apart**2).sum() / M
    assert found.loss.error == close(plain.loss.error + expanded * multiplied_out)
    assert (found.loss.value, found.scales[0]) == (plain.loss.value, plain.scales[0])


def test_the_bound_of_a_hidden_layer():
    u, tiny, W = HALF.u, HALF.underflow, THETAS[1][:, 1:]
    put = {"back-delta": (DELTAS, 2.0**-9), "back-weights": (W, 0), "slope": (-0.75, 2.0**-8)}
    found, _ = run(THETAS, 0, HALF, TEXTBOOK, put=put, expanded=True)
    upstream = W.T @ DELTAS
    worst = abs(W.T) @ (abs(DELTAS) + 2.0**-9) * (1 + u) ** 2 - abs(W.T) @ abs(DELTAS) + 4 * tiny
    largest = (abs(upstream) + worst) * (0.75 + 2.0**-8) * (1 + u) + tiny + M * tiny
    sums = largest * (1 + gamma(HALF, M + 4)) - 0.75 * abs(upstream)
    assert found.grads[0].value == close(-0.75 * upstream @ WITH_ONES / M)
    assert found.grads[0].error == close(sums @ abs(WITH_ONES) / M + 2 * tiny + 2 * M * tiny)
    assert found.loss.error == run(THETAS, 0, HALF, TEXTBOOK)[0].loss.error  # nothing to expand


def test_a_hidden_slope_may_be_worked_out_from_the_units_value():
    _, seen = run(THETAS, 0, FLOAT32, TEXTBOOK, linear(hidden="tanh"))
    slope, site = seen["slope", 0]
    z = THETAS[0] @ WITH_ONES.T
    cancelled = np.maximum(abs(np.tanh(z)) - np.cosh(z) ** -2, 0)
    assert slope.error == close(site.f.hidden_slope(site.z).error + 4 * FLOAT32.u * cancelled)
    assert (site.last, seen["costs", 1][1].last) == (False, True)
    assert site.number(0.1).error == abs(0.1 - float(np.float32(0.1)))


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


@pytest.mark.parametrize(("output", "unit"), [("identity", 3), ("sigmoid", 1)])
def test_outputs_fit_when_the_deltas_vanish_to_half_the_digits(output, unit):
    def fitted(delta, error, m=2, precision=FLOAT32):
        labels = np.resize([3.0, 0.5], (m, 1))
        patch = (
            "def delta(z, y):\n"
            f"    return type(z)(z.value + (y.value > 1) * {delta}, z.value + {error}, z.context)\n"
        )
        options = {"data": (labels, labels), "objective": linear(output=output), "patch": patch}
        return run([[[0, 0]]], 0, precision, **options)[0].fitted

    edge = unit * 2.0**-12
    assert fitted(-edge / 2, edge / 2)
    assert not fitted(-edge / 2, edge * 0.51)
    # In bfloat16 a sum of 16 terms can itself lose half of the digits.
    assert [fitted(0, 0, m, BRAIN) for m in (15, 16)] == [True, False]


@pytest.mark.parametrize(("hidden", "output"), [("tanh", "sigmoid"), ("elu", "softmax")])
def test_each_allowance_covers_those_before_it(hidden, output):
    objective, data = Objective(hidden, output), (X, np.eye(2)[[0, 1, 1, 0, 1]])
    found = [run(THETAS, 1, FLOAT32, each, objective, data=data)[0] for each in Allowance]
    for stable, textbook, saturated in zip(*(each.parts for each in found), strict=True):
        assert (stable.error < textbook.error).all()
        assert (textbook.error <= saturated.error).all()
