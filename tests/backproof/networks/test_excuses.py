"""An excuse is local and earned, and a stated sensitivity is a promise."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import expit, logsumexp

import backproof as bp
from tests.support import networks as n

STATUS_0 = ("pass", "warn")
SOFTMAX = bp.Objective("relu", "softmax")


def evaluate(thetas, X, Y, lam, objective, head="stable"):
    """Right code in the type of its arrays. `head` picks how the cross-entropy is worked out."""
    inputs, slopes, m = [n.with_ones(X)], [], len(X)
    for theta in thetas[:-1]:
        a, slope = n.UNITS[objective.hidden](inputs[-1] @ theta.T)
        inputs.append(n.with_ones(a))
        slopes.append(slope.astype(X.dtype))
    z = inputs[-1] @ thetas[-1].T
    if objective.loss == "squared":
        h, J = z, ((z - Y) ** 2).sum() / 2
    elif objective.softmax:
        logs = z - logsumexp(z, axis=1, keepdims=True)
        h, J = np.exp(logs), -(Y * logs).sum()
    else:
        h, J = expit(z), (Y * np.logaddexp(0, -z) + (1 - Y) * np.logaddexp(0, z)).sum()
    if head != "stable" and objective.loss != "squared":
        kept = np.clip(h, 1e-7, 1 - 1e-7) if head == "clipped" else h
        J = -(Y * np.log(kept)).sum()
        J -= 0 if objective.softmax else ((1 - Y) * np.log(1 - kept)).sum()
    J, delta, grads = J / m, (h - Y) / m, []
    for theta in thetas[::-1]:
        J += lam / (2 * m) * (theta[:, 1:] ** 2).sum()
        grads.insert(0, delta.T @ inputs.pop())
        grads[0][:, 1:] += lam / m * theta[:, 1:]
        if slopes:
            delta = delta @ theta[:, 1:] * slopes.pop()
    return J, grads


def point(sizes, m, lam=1.0, scale=1.0, dtype="float64", seed=0):
    """He's initialisation, with the last layer times `scale`, and one-hot labels."""
    rng = np.random.default_rng(seed)
    thetas = [rng.normal(size=(b, a + 1)) * (2 / a) ** 0.5 for a, b in pairwise(sizes)]
    thetas[-1] *= scale
    X, Y = rng.normal(size=(m, sizes[0])), np.eye(sizes[-1])[rng.integers(sizes[-1], size=m)]
    return [theta.astype(dtype) for theta in thetas], X.astype(dtype), Y.astype(dtype), lam


def faulty(J, grads, factor):
    """The answer with its loss, its gradient and both scaled, if that changes a finite number."""
    loss = factor * float(J)
    scaled = [factor * grad.astype(float) for grad in grads]
    shows = np.isfinite(J) and J != 0, all(np.isfinite(g).all() for g in grads) and grads[-1].any()
    return (
        [(loss, grads)] * int(shows[0])
        + [(J, scaled)] * int(shows[1])
        + [(loss, scaled)] * all(shows)
    )


def assert_rules_hold(objective, sizes, m, lam, scale, dtype, head, seed=0):
    case = point(sizes, m, lam, scale, dtype, seed)
    with np.errstate(all="ignore"):
        J, grads = evaluate(*case, objective, head)

    def compared(loss, gradients):
        return bp.compare(loss, gradients, *case, objective, dtype)

    report = compared(J, grads)
    assert report.verdict != "fail", str(report)
    for factor in (2, -1, 0):
        for answer in faulty(J, grads, factor):
            # With a loss of NaN or inf the answer is not finite, and stays a warning at worst.
            if np.isfinite(answer[0]) or report.sensitivity:
                assert compared(*answer).verdict not in STATUS_0, (factor, str(report))
    if report.sensitivity:
        for factor in (1 + report.sensitivity, 1 - report.sensitivity):
            for answer in faulty(J, grads, factor):
                assert compared(*answer).verdict != report.verdict, (factor, str(report))
    return report


OBJECTIVES = st.builds(
    lambda hidden, head: bp.Objective(hidden, *head),
    st.sampled_from(["relu", "tanh", "sigmoid", "gelu"]),
    st.sampled_from([("softmax",), ("sigmoid",), ("identity", "squared")]),
)


def points(classes, samples, work):
    @st.composite
    def drawn(draw):
        K = draw(st.sampled_from(classes))
        m = draw(st.sampled_from([m for m in samples if m * K <= work]))
        width, depth = draw(st.sampled_from([2, 8, 32])), draw(st.sampled_from([1, 1, 2, 3, 10]))
        return {
            "objective": draw(OBJECTIVES),
            "sizes": [width] * depth + [K],
            "m": m,
            "lam": draw(st.sampled_from([0.0, 1.0])),
            "scale": draw(st.sampled_from([1, 1, 8, 50, 1000])),
            "dtype": draw(st.sampled_from(["float32", "float64"])),
            "head": draw(st.sampled_from(["stable", "textbook", "clipped"])),
            "seed": draw(st.integers(0, 99)),
        }

    return drawn()


@settings(max_examples=8)
@given(points([2, 3, 10], [1, 2, 20], 200))
def test_gross_faults_never_get_status_0_and_the_sensitivity_is_true(drawn):
    assert_rules_hold(**drawn)


LARGEST = {"objective": SOFTMAX, "lam": 1.0, "dtype": "float32", "head": "stable"}


@pytest.mark.slow
@settings(max_examples=60)
@given(points([2, 10, 100, 1000], [1, 3, 64, 5000], 64_000))
@example({**LARGEST, "sizes": [8] * 10 + [1000], "m": 64, "scale": 50})
@example({**LARGEST, "sizes": [8] * 10 + [10], "m": 5000, "scale": 1000, "dtype": "float64"})
def test_the_same_holds_for_many_classes_samples_and_layers(drawn):
    assert_rules_hold(**drawn)


@pytest.mark.slow
def test_the_same_holds_with_everything_at_its_largest():
    case = point([8] * 10 + [1000], 5000, scale=50)
    J, grads = evaluate(*case, SOFTMAX)
    assert bp.compare(J, grads, *case, SOFTMAX).verdict == "pass"
    assert bp.compare(2 * J, [2 * g for g in grads], *case, SOFTMAX).verdict == "fail"


@pytest.mark.slow
@pytest.mark.parametrize("K", [10, 100, 1000])
def test_many_classes_excuse_nothing(K):
    thetas, X, Y, _ = case = point([32, K], 64, 0.0, 0.7, "float32")
    J, (grad,) = evaluate(*case, SOFTMAX)
    chunk = evaluate(thetas, X[-16:], Y[-16:], 0.0, SOFTMAX)[1][0] / 4
    assert bp.compare(J, [grad], *case, SOFTMAX).verdict == "pass"
    for wrong in (0 * grad, grad / 2, chunk, 2 * grad):
        assert bp.compare(J, [wrong], *case, SOFTMAX).verdict == "fail"


def test_one_overflowing_sample_excuses_no_garbage():
    case = [np.array([[0, 1.0], [0, -1]])], [[90.0], [0.5]], np.eye(2), 0
    report = bp.compare(np.float32(-5), [np.full((2, 2), 123, "f4")], *case, SOFTMAX)
    assert (report.verdict, report.sensitivity) == ("fail", None)
    assert bp.compare(np.nan, [np.full((2, 2), np.nan, "f4")], *case, SOFTMAX).verdict == "warn"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("objective", "sizes", "m", "scale", "factor"),
    [
        (bp.Objective(), [400, 25, 10], 5000, 0.1, 1 - 7e-4),  # as if the penalty were left out
        (SOFTMAX, [784, 256, 128, 10], 64, 1, 64 / 63),
        (SOFTMAX, [64] * 11 + [10], 64, 1, -1),
    ],
)
def test_the_worst_case_of_float32_excuses_no_wrong_loss(objective, sizes, m, scale, factor):
    thetas, X, Y, lam = case = point(sizes, m, scale=scale)
    J, grads = evaluate(*case, objective)
    assert bp.compare(J * factor, grads, *case, objective).verdict == "fail"
    single = [t.astype("f4") for t in thetas], X.astype("f4"), Y.astype("f4"), lam
    J, grads = evaluate(*single, objective)
    report = bp.compare(J, grads, *case, objective, "float64")
    assert report.verdict in ("warn", "undecided")
    assert [finding.code for finding in report.findings] == ["float32-accuracy"]


def test_no_clip_excuses_the_doubled_loss_of_a_well_fitted_model():
    thetas, X, _, _ = point([64, 25, 10], 500, scale=30)
    logits = n.with_ones(np.maximum(n.with_ones(X) @ thetas[0].T, 0)) @ thetas[1].T
    case = thetas, X, np.eye(10)[logits.argmax(axis=1)], 1e-4
    J, grads = evaluate(*case, SOFTMAX)
    assert bp.compare(J, grads, *case, SOFTMAX).verdict == "pass"
    assert bp.compare(2 * J, grads, *case, SOFTMAX).verdict == "fail"


@pytest.mark.parametrize(("dtype", "verdict"), [("float64", "warn"), ("float32", "undecided")])
def test_an_epsilon_must_predict_more_digits_than_it_was_fitted_to(dtype, verdict):
    case = n.random_case([3, 2], 20)
    J, _ = n.guarded(lambda h: h + 1e-4)(*case)
    assert bp.compare(J, None, *case, dtype=dtype).verdict == verdict


@pytest.mark.slow
def test_a_warning_states_a_sensitivity_that_no_variant_absorbs():
    report = bp.check(n.textbook)
    assert report.verdict == "warn"
    for part in ("loss", "grad"):
        f = n.altered(n.textbook, **{part: lambda value: value * (1 + report.sensitivity)})
        assert bp.check(f).verdict == "fail"


def clipped_deltas(thetas, X, Y, lam):
    inputs, _, h = n.forward(thetas, X)
    J, grads = n.stable(thetas, X, Y, lam)
    delta = h - Y
    for grad, theta, a in zip(grads[::-1], thetas[::-1], inputs[::-1], strict=True):
        grad[:] = (delta.T @ a + lam * theta * (np.arange(theta.shape[1]) > 0)) / len(X)
        delta = np.clip((delta @ theta * a * (1 - a))[:, 1:], -5, 5)
    return J, grads


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2, 3))])
def test_clipped_deltas_are_no_lost_digits(seed):
    assert bp.check(clipped_deltas, seed=seed).verdict == "fail"


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["squared", "(h - y)**2/2", "(h - y)**2"])
def test_a_loss_meets_negative_labels_however_it_is_spelt(loss):
    objective = bp.Objective("tanh", "identity", loss)
    weight = 2 if loss == "(h - y)**2" else 1
    right = n.network(objective, cost=lambda h, y: (weight * (h - y) ** 2 / 2, weight * (h - y)))
    report = bp.check(lambda thetas, X, Y, lam: right(thetas, X, abs(Y), lam), objective)
    assert (report.verdict, report.objective) == ("fail", objective)


def test_an_epsilon_is_known_in_a_cross_entropy_that_is_spelt_out():
    objective = bp.Objective(output="1/(1 + exp(-t))", loss="-y*log(h) - (1 - y)*log(1 - h)")
    case = n.random_case([3, 2], 5)
    report = bp.compare(*n.guarded(lambda h: h + 1e-8)(*case), *case, objective)
    assert [finding.code for finding in report.findings] == ["epsilon-in-log"]


@pytest.mark.parametrize("lam", [0.0, 1.0])
def test_a_softmax_over_one_class_tests_nothing(lam):
    case = point([3, 4, 1], 5, lam)
    report = bp.compare(*evaluate(*case, SOFTMAX), *case, SOFTMAX)
    assert (report.verdict, report.sensitivity) == ("undecided", None)
    assert "one class" in report.undecided


@pytest.mark.slow
def test_a_check_that_only_sees_the_penalty_is_undecided():
    def no_backprop(thetas, X, Y, lam):
        kept = [np.c_[0 * theta[:, 0], theta[:, 1:]] for theta in thetas]
        return sum((k**2).sum() for k in kept) * lam / 2 / len(X), [lam / len(X) * k for k in kept]

    assert bp.check(no_backprop, SOFTMAX, "native,outputs=1").verdict == "undecided"
