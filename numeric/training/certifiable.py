"""Minimising the certificate itself: the ramp loss, plus the price of the layers' radii.

Layer k is its radius r_k times a matrix with rows in the unit l1 ball, and both are learned. The
loss is not convex, so short runs set out from several radii, and the best is run on at length.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from numeric.training.balls import Pace, Rows
from numeric.training.price import Price, onto_grid
from numeric.training.ramp import Ramp
from numeric.training.task import Array, Fit, Task, Watch, unwatched


@dataclass(frozen=True)
class _Stage:
    """`balanced` is the share of steps that draw all classes equally, with the radii held."""

    batch: int
    epochs: int
    least_steps: int
    rate: float
    balanced: float
    first_sharpness: float

    def steps(self, n: int) -> int:
        return max(self.least_steps, self.epochs * n // self.batch)


_SCOUTING = _Stage(256, epochs=6, least_steps=500, rate=0.1, balanced=0.25, first_sharpness=0)
_REFINING = _Stage(1024, epochs=50, least_steps=1000, rate=0.03, balanced=0, first_sharpness=0.5)
# The first and the last radius to set out from, for features of size 1.
_STARTS = ((1, 6), (3, 3), (4, 6), (10, 3))
_RADIUS_RATE = 0.01
# Later layers wait for the first to find its features; else their weight all goes to the bias.
_LATER_LAYERS_RATE = 0.2
_ON_GRID_FROM = 0.7
_CHECKS = 4
_LOG_RADIUS_LIMIT = 40.0


def fit_certifiable(task: Task, *, seed: int = 0, watch: Watch = unwatched) -> Fit:
    """Train in float32. The fit's value estimates the bound at delta = 0.05, and proves nothing."""
    if task.hidden == "sigmoid" and task.widths:
        # The certificate reads a sigmoid network as the tanh network that equals it.
        fit = fit_certifiable(replace(task, hidden="tanh"), seed=seed, watch=watch)
        return replace(fit, thetas=_with_sigmoids(fit.thetas))
    task = replace(task, H=np.ascontiguousarray(task.H, np.float32))
    # Idle BLAS threads would spin on the cores that the kernels need.
    with threadpool_limits(1, "blas"):
        search = _Search(task, np.random.default_rng(seed))
        total = len(_STARTS) * _SCOUTING.steps(len(task.H)) + _REFINING.steps(len(task.H))
        for step, _ in enumerate(search.steps(), start=1):
            if watch(step / total, search.least):
                return Fit(search.best, search.least, step, "stopped")
    return Fit(search.best, search.least, total, "budget")


def _with_sigmoids(thetas: list[Array]) -> list[Array]:
    """The same function, by tanh(t) = 2 sigmoid(2 t) - 1."""
    first, *later = thetas
    later = [np.column_stack([t[:, 0] - t[:, 1:].sum(axis=1), 2 * t[:, 1:]]) for t in later]
    *inner, last = first, *later
    return [*(2 * theta for theta in inner), last]


@dataclass
class _Network:
    layers: list[Rows]
    log_radii: Array
    value: float = math.inf

    def thetas(self, log_radii: Array) -> list[Array]:
        return [math.exp(r) * rows.matrix for r, rows in zip(log_radii, self.layers, strict=True)]


class _Search:
    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        self._task, self._rng = task, rng
        self._ramp, self._price = Ramp(task), Price(task, rng)
        self._by_class = np.argsort(task.classes, kind="stable")
        self._sizes = np.bincount(task.classes)
        self._firsts = np.cumsum(self._sizes) - self._sizes
        self.best: list[Array] = []
        self.least = math.inf

    def steps(self) -> Iterator[None]:
        """Yield after each step, with `best` and `least` up to date as of the last check."""
        mean, variance = self._task.moments()
        size = math.sqrt((mean**2 + variance).max()) or 1.0
        networks = [self._start(first / size, last) for first, last in _STARTS]
        self._check(networks[0])
        for network in networks:
            yield from self._descend(network, _SCOUTING)
        yield from self._descend(min(networks, key=lambda network: network.value), _REFINING)

    def _start(self, first: float, last: float) -> _Network:
        depth = len(self._task.widths)
        radii = [first, *[1] * (depth - 1), last] if depth else [first * last]
        log_radii = np.clip(np.log(radii), -_LOG_RADIUS_LIMIT, _LOG_RADIUS_LIMIT)
        return _Network([Rows(shape, self._rng) for shape in self._task.shapes], log_radii)

    def _descend(self, network: _Network, stage: _Stage) -> Iterator[None]:
        steps, pace = stage.steps(len(self._task.H)), Pace()
        for step in range(steps):
            done = step / steps
            balanced, slowing = done < stage.balanced, min(1.0, 2 * (1 - done))
            sharpness = stage.first_sharpness + (1 - stage.first_sharpness) * done
            thetas = network.thetas(network.log_radii)
            _, grads = self._ramp.smoothed(thetas, self._draw(stage.batch, balanced), sharpness)
            for k, (rows, grad) in enumerate(zip(network.layers, grads, strict=True)):
                rows.descend(grad, stage.rate * slowing * (_LATER_LAYERS_RATE if k else 1))
            if not balanced:
                slopes = self._price.slopes(network.log_radii)
                slopes += [np.vdot(theta, grad) for theta, grad in zip(thetas, grads, strict=True)]
                move = _RADIUS_RATE * slowing * pace.step(slopes)
                if done >= _ON_GRID_FROM:
                    network.log_radii, move[:-1] = onto_grid(network.log_radii), 0
                network.log_radii -= move
            if (steps - 1 - step) % (steps // _CHECKS) == 0:
                self._check(network)
            yield

    def _draw(self, count: int, balanced: bool) -> Array:
        """Balanced classes give a constant answer nothing to gain, so features are found first."""
        n = len(self._task.H)
        if not balanced:
            return self._rng.integers(n, size=count) if count < n else np.arange(n)
        classes = self._rng.integers(len(self._sizes), size=count)
        return np.asarray(
            self._by_class[self._firsts[classes] + self._rng.integers(self._sizes[classes])]
        )

    def _check(self, network: _Network) -> None:
        log_radii = onto_grid(network.log_radii)
        thetas = network.thetas(log_radii)
        network.value = self._ramp.exact(thetas) + self._price(log_radii)
        if network.value < self.least:
            self.best, self.least = [theta.astype(np.float64) for theta in thetas], network.value
