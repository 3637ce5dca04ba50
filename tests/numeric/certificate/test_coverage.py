"""The bound against the exact true error, on finite distributions and networks that overfit.

To show that the comparison can fail, it is repeated with a term of the bound left out.
"""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from numeric.certificate import certify

DELTA, SAMPLES = 0.05, 3


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On such small matrices, threads only wait for one another."""
    with threadpool_limits(1):
        yield


@dataclass
class World:
    """Equally likely points, and the chance of each class at each."""

    points: np.ndarray
    chances: np.ndarray

    def draw(self, rng, n):
        rows = rng.integers(len(self.points), size=n)
        classes = (rng.random((n, 1)) > self.chances[rows].cumsum(axis=1)[:, :-1]).sum(axis=1)
        return self.points[rows], classes

    def error(self, thetas, hidden):
        f = self.points
        for k, theta in enumerate(thetas):
            f = (RHO[hidden](f) if k else f) @ theta[:, 1:].T + theta[:, 0]
        f = np.column_stack([0 * f, f]) if f.shape[1] == 1 else f
        best = f == f.max(axis=1, keepdims=True)
        return 1 - (self.chances * best)[best.sum(axis=1) == 1].sum() / len(f)


RHO = {
    "tanh": np.tanh,
    "relu": lambda t: np.maximum(t, 0),
    "sigmoid": lambda t: (1 + np.tanh(t / 2)) / 2,
}


def coin_flips(points, features, classes=2):
    cube = np.random.default_rng(0).choice([-1.0, 1.0], (points, features))
    return World(cube, np.full((points, classes), 1 / classes))


def noisy_first_feature():
    cube = coin_flips(200, 30).points
    return World(cube, np.where(cube[:, :1] > 0, [0.1, 0.9], [0.9, 0.1]))


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def luckiest_feature(X, classes, hidden):
    """The best that a unit of norm can do on the sample, which attains Z."""
    gains = (2 * classes - 1) @ with_ones(X)
    row = np.sign(gains) * (np.arange(len(gains)) == abs(gains).argmax())
    if hidden is None:
        return [row[None]]
    return [np.array([row, -row]), np.array([[0, 1.0, -1.0]])]


def least_squares(X, classes, hidden):
    """With as many features or units as points, it memorises the sample."""
    targets = np.eye(classes.max() + 1)[classes]
    if hidden is None:
        return [np.linalg.lstsq(with_ones(X), targets)[0].T]
    first = np.random.default_rng(1).normal(size=(150, X.shape[1] + 1)) / X.shape[1] ** 0.5
    units = RHO[hidden](with_ones(X) @ first.T)
    return [first, np.linalg.lstsq(with_ones(units), targets)[0].T]


def certificates(world, n, learn, hidden, input_range):
    """Each sample's certificate, and the true error of the network fitted to that sample."""
    rng = np.random.default_rng(2)
    for _ in range(SAMPLES):
        X, classes = world.draw(rng, n)
        thetas = learn(X, classes, hidden)
        result = certify(thetas, hidden or "tanh", X, classes, delta=DELTA, input_range=input_range)
        yield result, world.error(thetas, hidden)


def without_complexity(result):
    return min(replace(terms, complexity=0).total for terms in result.curve)


@pytest.mark.slow
@pytest.mark.parametrize("input_range", [(-1, 1), None])
@pytest.mark.parametrize("hidden", [None, "tanh", "relu", "sigmoid"])
@pytest.mark.parametrize("classes", [2, 3])
def test_memorised_coin_flips_are_never_certified_below_chance(classes, hidden, input_range):
    world = coin_flips(2000, 20 if hidden else 150, classes)
    for result, error in certificates(world, 150, least_squares, hidden, input_range):
        assert 0 <= round(error - (1 - 1 / classes), 9) < 0.01  # a few points are ties
        assert result.train_error < 0.1
        assert result.bound >= error
        assert result.blame
        if input_range:
            assert without_complexity(result) < error


@pytest.mark.slow
@pytest.mark.parametrize("input_range", [(-1, 1), None])
@pytest.mark.parametrize("hidden", [None, "tanh", "relu"])
def test_coin_flips_with_small_norms_get_a_bound_between_chance_and_one(hidden, input_range):
    for result, error in certificates(
        coin_flips(500, 40), 4000, luckiest_feature, hidden, input_range
    ):
        assert result.train_error < error == 0.5 <= result.bound < 1


@pytest.mark.slow
@pytest.mark.parametrize("input_range", [(-1, 1), None])
@pytest.mark.parametrize("learn", [luckiest_feature, least_squares])
def test_a_real_signal_is_covered_by_a_useful_bound(learn, input_range):
    for result, error in certificates(noisy_first_feature(), 4000, learn, None, input_range):
        assert error == pytest.approx(0.1)
        assert error <= result.bound < 0.4


def test_the_margin_loss_alone_would_not_cover():
    runs = list(certificates(coin_flips(500, 40), 4000, luckiest_feature, None, (-1, 1)))
    assert all(result.terms.margin_loss < error <= result.bound for result, error in runs)


def test_the_complexity_term_is_above_the_mean_gap_of_its_class_and_within_a_small_factor():
    """On coin flips each signed feature has a true ramp loss of exactly 1/2."""
    world, rng = coin_flips(500, 200), np.random.default_rng(0)
    samples = [world.draw(rng, 4000) for _ in range(30)]
    gap = np.mean([abs((2 * y - 1) @ with_ones(X)).max() / 2 / len(X) for X, y in samples])
    X, y = samples[0]
    result = certify(luckiest_feature(X, y, None), "tanh", X, y, input_range=(-1, 1))
    # The ramp is flat on half of these margins' span, which costs a factor 2 of the slope.
    assert 2 * gap < result.terms.complexity / result.radii[0] < 3 * gap
