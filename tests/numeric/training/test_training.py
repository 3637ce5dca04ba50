import math

import numpy as np
import pytest

from derivations.errors import InputError
from numeric.certificate import certify, grid
from numeric.training.balls import Rows
from numeric.training.certifiable import fit_certifiable
from numeric.training.features import features, on_raw_inputs
from numeric.training.penalised import fit_penalised
from numeric.training.ramp import Ramp
from numeric.training.task import Task

UNIT = (-1, 1)


def logits(thetas, X, rho):
    for k, theta in enumerate(thetas):
        X = (rho(X) if k else X) @ theta[:, 1:].T + theta[:, 0]
    return X


def equation_5(thetas, X, Y, lam):
    z = logits(thetas, X, np.tanh)
    squares = sum((theta[:, 1:] ** 2).sum() for theta in thetas)
    return ((np.logaddexp(0, z) - Y * z).sum() + lam / 2 * squares) / len(X)


def corners(n, d=6, seed=0):
    rng = np.random.default_rng(seed)
    return rng.choice([-1.0, 1.0], (n, d)) * rng.uniform(0.7, 1, (n, d))


def three_classes(X):
    return np.where(X[:, 0] > 0, 0, 1 + (X[:, 1] > 0))


def test_with_no_hidden_layer_the_fit_is_logistic_regression():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(200, 3))
    X, y = Z * [1, 100, 0.1] + [0, 500, 3], 1 * (Z.sum(axis=1) + rng.normal(size=200) > 0)
    fit = fit_penalised(Task(X, y, [], "tanh"), lam=2.0)
    linear_model = pytest.importorskip("sklearn.linear_model")
    peer = linear_model.LogisticRegression(C=1 / 2.0, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert fit.ending == "converged"
    np.testing.assert_allclose(fit.thetas[0][0], [*peer.intercept_, *peer.coef_[0]], rtol=1e-4)


def test_the_fit_is_a_minimum_of_equation_5():
    X = corners(90, 2) + 3
    y = three_classes(X - 3)
    fit, Y = fit_penalised(Task(X, y, [3], "tanh"), lam=1.0), np.eye(3)[y]
    assert fit.value == pytest.approx(equation_5(fit.thetas, X, Y, 1.0), rel=1e-12)
    assert (logits(fit.thetas, X, np.tanh).argmax(axis=1) == y).all()
    for k, theta in enumerate(fit.thetas):
        for index in np.ndindex(theta.shape):
            for step in (-1e-3, 1e-3):
                moved = [t.copy() for t in fit.thetas]
                moved[k][index] += step
                assert equation_5(moved, X, Y, 1.0) > fit.value


def test_a_constant_feature_without_a_penalty_does_no_harm():
    X = np.column_stack([corners(50, 1), np.full(50, 0.1), np.zeros(50)])
    fit = fit_penalised(Task(X, 1 * (X[:, 0] > 0), [2], "tanh"), lam=0.0)
    assert fit.value < 1e-4
    assert abs(fit.thetas[0]).max() < 1e3


@pytest.mark.parametrize("last", [1, 7])
def test_a_stopped_run_keeps_its_least_j(last):
    X = corners(90, 2)
    y, seen = 1 * (X[:, 0] * X[:, 1] > 0), []

    def watch(done, best):
        seen.append(best)
        return len(seen) == last

    fit = fit_penalised(Task(X, y, [4], "tanh"), 0.1, watch=watch)
    assert (fit.ending, fit.steps) == ("stopped", last)
    assert seen == sorted(seen, reverse=True)
    assert equation_5(fit.thetas, X, y[:, None], 0.1) == pytest.approx(seen[-1], rel=1e-12)


def test_rows_stay_in_the_ball_and_reach_the_best_vertex():
    rng = np.random.default_rng(0)
    rows, gradient = Rows((3, 40), rng), rng.uniform(-1, 1, (3, 40)).astype(np.float32)
    gradient[[0, 1, 2], [5, 6, 7]] = 2, -2, 2
    for step in range(300):
        rows.descend(gradient, 0.1 * (1 - step / 300))
        assert abs(rows.matrix).sum(axis=1).max() <= 1 + 1e-6
    np.testing.assert_allclose(rows.matrix[[0, 1, 2], [5, 6, 7]], [-1, 1, -1], atol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("count", "gap"), [(2, 0.002), (3, 0.02)])
def test_the_sharpest_loss_is_close_to_the_ramp_and_has_its_own_gradient(count, gap):
    rng, X, points = np.random.default_rng(1), corners(400), np.arange(400)
    y = rng.integers(count, size=400)
    task = Task(X, y, [3], "hardtanh")
    ramp, thetas = Ramp(task), [rng.normal(size=shape) for shape in task.shapes]
    z = logits(thetas, X, lambda t: np.clip(t, -1, 1))
    z = np.hstack([0 * z, z]) if count == 2 else z
    margins = [row[c] - np.delete(row, c).max() for row, c in zip(z, y, strict=True)]
    expected = np.clip(1 - np.array(margins), 0, 1).mean()
    assert ramp.exact(thetas) == pytest.approx(expected, rel=1e-12)
    value, grads = ramp.smoothed(thetas, points, 1.0)
    assert value == pytest.approx(expected, abs=gap)
    for k, grad in enumerate(grads):
        ends = [
            ramp.smoothed(
                [t + step * grad if j == k else t for j, t in enumerate(thetas)], points, 1.0
            )
            for step in (1e-5, -1e-5)
        ]
        assert (ends[0][0] - ends[1][0]) / 2e-5 == pytest.approx((grad**2).sum(), rel=1e-3)


@pytest.mark.slow
def test_xor_is_certified_though_no_linear_classifier_learns_it():
    X = corners(20_000)
    y = 1 * (X[:, 0] * X[:, 1] > 0)
    fit = fit_certifiable(Task(X, y, [16], "hardtanh", bounded=True))
    result = certify(fit.thetas, "hardtanh", X, y, input_range=UNIT)
    assert result.train_error < 0.01
    assert result.bound < 0.25
    assert fit.value == pytest.approx(result.bound, rel=0.08)
    assert 1 - 1e-3 < result.norms[0] / grid.radius(grid.index(result.norms[0])) <= 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hidden", "widths", "labels", "declared"),
    [
        ("sigmoid", [4, 3], lambda X: 1 * (X[:, 0] > 0), UNIT),
        ("hardtanh", [], lambda X: 1 * (X[:, 0] > 0), None),
        ("hardtanh", [8], three_classes, UNIT),
    ],
)
def test_the_estimate_follows_the_certificate(hidden, widths, labels, declared):
    X = corners(8000)
    fit = fit_certifiable(Task(X, labels(X), widths, hidden, bounded=bool(declared)))
    result = certify(fit.thetas, hidden, X, labels(X), input_range=declared)
    assert result.train_error < 0.01
    assert fit.value == pytest.approx(result.bound, rel=0.1)


@pytest.mark.slow
def test_coin_flips_are_never_certified_below_a_half():
    X, y = corners(300, 200), np.random.default_rng(1).integers(2, size=300)
    task = Task(X, y, [8], "hardtanh", bounded=True)
    for fit in (fit_certifiable(task), fit_penalised(task, 0.01)):
        result = certify(fit.thetas, "hardtanh", X, y, input_range=UNIT)
        assert result.bound >= 0.5
    assert result.train_error == 0


def test_the_first_layer_is_carried_back_to_raw_inputs():
    rng = np.random.default_rng(0)
    X, thetas = rng.integers(3, 12, (5, 4)).astype(np.uint8), [rng.normal(size=(2, 5))]
    H = features(X, (3, 11), np.float64)
    np.testing.assert_array_equal(H, (X - 7.0) / 4)
    raw = on_raw_inputs(thetas, (3, 11))
    np.testing.assert_allclose(logits(raw, X, None), logits(thetas, H, None))


@pytest.mark.parametrize("lam", [-1.0, math.nan, math.inf, 1e308])
def test_a_bad_lambda_is_refused(lam):
    with pytest.raises(InputError, match="lam is"):
        fit_penalised(Task(np.eye(2), np.arange(2), [2], "tanh"), lam)


@pytest.mark.parametrize("lam", [1e12, 1e30])
def test_a_huge_lambda_leaves_the_best_constant(lam):
    X, y = np.random.default_rng(0).uniform(-1, 1, (12, 2)), 1 * (np.arange(12) < 4)
    entropy = -(math.log(1 / 3) + 2 * math.log(2 / 3)) / 3
    assert fit_penalised(Task(X, y, [32], "tanh"), lam).value == pytest.approx(entropy)
