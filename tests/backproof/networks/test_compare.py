import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backproof as bp
from tests.support import networks as n

LINEAR = bp.Objective(output="identity", loss="squared")


def compared(f, case, objective=None, **options):
    return bp.compare(*f(*case), *case, objective, **options)


@settings(max_examples=20)
@given(st.lists(st.integers(1, 6), min_size=2, max_size=4), st.integers(1, 9), st.booleans())
def test_soft_labels_inside_a_hypothesis_test(sizes, m, softmax):
    thetas, X, _, lam = n.random_case(sizes, m)
    case = thetas, X, np.random.default_rng(m).dirichlet(np.ones(sizes[-1]), m), lam
    objective = bp.Objective(output="softmax" if softmax else "sigmoid")
    f = n.network(objective)
    assert compared(f, case, objective).verdict == "pass"
    assert compared(n.altered(f, grad=lambda g: g * 1.01), case, objective).verdict == "fail"


def test_a_long_sum_is_undecided_in_bfloat16_only():
    case = n.random_case([3, 4, 2], 5000)
    report = compared(n.stable, case, dtype="bfloat16")
    assert (report.verdict, report.sensitivity) == ("undecided", None)
    assert compared(n.in_float32(n.textbook), case).verdict == "pass"


@pytest.mark.parametrize("noise", [1, 0], ids=["stationary", "perfect-fit"])
def test_a_gradient_of_zero_is_decided(noise):
    (theta,), X, Y, _ = n.random_case([3, 2], 9)
    Y = n.with_ones(X) @ theta.T + noise * Y
    case = [np.linalg.lstsq(n.with_ones(X), Y)[0].T], X, Y, 0.0
    assert compared(n.ridge, case, LINEAR).verdict == "pass"
    assert compared(n.altered(n.ridge, grad=lambda g: g + 1e-3), case, LINEAR).verdict == "fail"


@pytest.mark.slow
@pytest.mark.parametrize("layer", [0, 1])
def test_one_entry_in_ten_thousand_off_by_a_millionth_does_not_pass(layer):
    case = n.random_case([400, 25, 10], 5000)
    J, grads = n.stable(*case)
    assert bp.compare(J, grads, *case).verdict == "pass"
    grads[layer].flat[abs(grads[layer]).argmax()] *= 1 + 1e-6
    # Only a warning if float32's rounding over 5000 samples could do as much.
    assert bp.compare(J, grads, *case).verdict in ("warn", "fail")


def test_a_dead_layer_is_decided():
    objective = bp.Objective("relu")
    thetas, X, Y, _ = n.random_case([3, 4, 2], 7)
    thetas[0][:, 0] = -50
    assert compared(n.network(objective), (thetas, X, Y, 0.0), objective).verdict == "pass"


@pytest.mark.parametrize(
    ("logit", "J", "slope", "kind", "verdict"),
    [
        (-40, np.inf, -1, "unstable", "warn"),
        (-40, 16.1, 0, "unstable", "undecided"),  # clipped somehow, or never worked out
        (-40, 100, -1, "unstable", "undecided"),  # log(0) taken as -100
        (-40, -np.log(1e-7), -1, "approximate", "warn"),
        (-25, 50, -1, "wrong", "fail"),  # 1 - h still has digits here
        (-25, 25, -2, "wrong", "fail"),
        (-25, 1, -1, "wrong", "fail"),  # no clip is that large
        (-40, -40, -1, "wrong", "fail"),
        (-40, 40, 1, "wrong", "fail"),
        (40, 0.5, 0, "wrong", "fail"),
        (200, 0, 0, "imprecise", "undecided"),
        (1, np.nan, -1 / (1 + np.e), "wrong", "fail"),
    ],
)
def test_saturation_explains_lost_digits_and_nothing_else(logit, J, slope, kind, verdict):
    report = bp.compare(J, [[[slope, 0]]], [[[logit, 0]]], [[0]], [[1]])
    assert ([finding.kind for finding in report.findings], report.verdict) == ([kind], verdict)
    assert all(m.bound < 1e-12 for m in report.findings[0].counterexample.mismatches)


@pytest.mark.parametrize("weight", [1.3e154, 5e153])
def test_an_error_too_large_for_float64_is_still_off(weight):
    report = bp.compare(-1.79e308, None, [[[weight, 0]]], [[0]], [[0]], 0, LINEAR)
    assert report.verdict in ("fail", "undecided")


def test_a_fault_of_the_stated_sensitivity_shows():
    case = n.random_case([3, 4, 2], 20)
    J, grads = n.stable(*case)
    factor = 1 + bp.compare(J, grads, *case, dtype="float16").sensitivity
    assert bp.compare(J * factor, grads, *case, dtype="float16").verdict == "fail"
    assert bp.compare(J, [g * factor for g in grads], *case, dtype="float16").verdict == "fail"


def test_a_part_left_out_is_noted_and_a_wrong_shape_is_an_error():
    case = n.random_case([3, 2], 2)
    J, grads = n.stable(*case)
    assert str(bp.compare(J, None, *case)).splitlines()[0] == "PASS  (no gradient to check)"
    assert bp.compare(None, grads, *case).to_dict()["absent"] == ["loss"]
    assert bp.compare(J, [grads[0].T], *case).verdict == "error"
    assert bp.compare(None, None, *case).verdict == "error"


def near_an_optimum(gap):
    """Two labels that pull opposite ways, so that the gradient is gap / 2 in the bias."""
    X, Y = np.zeros((4000, 1), "float32"), np.tile(np.float32([[1], [-1 - gap]]), (2000, 1))
    return [np.zeros((1, 2), "float32")], X, Y, 0, LINEAR


def test_a_gradient_that_is_lost_in_its_rounding_is_undecided():
    report = bp.compare(None, [np.zeros((1, 2), "float32")], *near_an_optimum(2**-14))
    assert report.verdict == "undecided"
    assert "could change the gradient by half" in report.undecided


def test_a_negated_gradient_is_not_blamed_on_16_bits():
    report = bp.compare(None, [np.float32([[-(2**-7), 0]])], *near_an_optimum(2**-6))
    assert report.verdict == "fail"
    assert not any("16-bit" in note for note in report.notes)


def cancelling(big, dtype):
    """A logit that is truly 0, but big + 20 rounds to big, so that the code may see -20."""
    thetas = [np.array([[0, 1, 1, 1, 1], [0, 0, 0, 0, 0]])]
    assert float(np.array(big, dtype) + np.array(20, dtype)) == big
    return thetas, [[big, 20, -big, -20]], [[1, 0]], 0


@pytest.mark.parametrize("output", ["sigmoid", "softmax"])
def test_inf_is_no_fault_where_rounding_can_saturate_a_unit(output):
    objective = bp.Objective(output=output)
    report = bp.compare(np.inf, None, *cancelling(2.0**30, "float32"), objective, "float32")
    assert [finding.code for finding in report.findings] == ["non-finite-at-saturation"]
    # In float64 the same sum is exact, and nothing excuses an infinite loss.
    assert bp.compare(np.inf, None, *cancelling(2.0**30, "float32"), objective).verdict == "fail"


def test_inf_is_no_fault_where_rounding_can_overflow_the_loss():
    case = cancelling(2.0**100, "float32")
    report = bp.compare(np.inf, None, *case, LINEAR, "float32")
    assert [finding.code for finding in report.findings] == ["non-finite-at-overflow"]
    assert bp.compare(np.inf, None, *case, LINEAR).verdict == "fail"


@pytest.mark.parametrize(("logit", "verdict"), [(798, "undecided"), (698, "fail")])
def test_an_overflowing_softplus_may_leave_a_finite_loss(logit, verdict):
    """exp(798) is inf, so the textbook's output is 1 and its loss 1/2. exp(698) is finite."""
    objective = bp.Objective(hidden="softplus", loss="squared")
    thetas = [[[0, logit]], [[0, 2**-7]]]
    assert bp.compare(0.5, None, thetas, [[1]], [[0]], 0, objective).verdict == verdict
