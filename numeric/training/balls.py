"""Descent for a matrix whose rows must stay in the unit l1 ball."""

import math

import numpy as np

from numeric.training.task import Array

_MOMENTUM, _MEMORY = 0.9, 0.99


class Pace:
    """Adam's step, with one scale shared along `axes`, so that it keeps its direction there."""

    def __init__(self, axes: tuple[int, ...] = ()) -> None:
        self._axes, self._count = axes, 0
        self._mean: Array | float = 0.0
        self._square: Array | float = 0.0

    def step(self, gradient: Array) -> Array:
        self._count += 1
        squares = (gradient * gradient).sum(axis=self._axes, keepdims=True)
        self._mean = _MOMENTUM * self._mean + (1 - _MOMENTUM) * gradient
        self._square = _MEMORY * self._square + (1 - _MEMORY) * squares
        return np.asarray(self._mean / np.sqrt(self._square / (1 - _MEMORY**self._count) + 1e-30))


class Rows:
    """Each row is a^2 - b^2, entry by entry, for a unit vector (a, b).

    So no projection is needed, and an entry moves in proportion to its size, which finds the few
    features that matter among many much sooner than additive steps do.
    """

    def __init__(self, shape: tuple[int, int], rng: np.random.Generator) -> None:
        self._pace = Pace((0, 2))
        # An entry at zero could never grow again. The floor wastes 1/5000 of the radius at most.
        self._floor = 0.01 / math.sqrt(shape[1])
        self._settle(rng.standard_normal((2, *shape), np.float32))

    def descend(self, gradient: Array, rate: float) -> None:
        """`gradient` is with respect to `matrix`, up to a positive factor."""
        outward = (gradient * self.matrix).sum(axis=1, keepdims=True)
        tangent = self._roots * (np.stack([gradient, -gradient]) - outward)
        self._settle(self._roots - rate * self._pace.step(tangent))

    def _settle(self, roots: Array) -> None:
        roots = np.copysign(np.maximum(abs(roots), self._floor), roots)
        self._roots: Array = roots / np.sqrt((roots * roots).sum(axis=(0, 2), keepdims=True))
        self.matrix: Array = self._roots[0] ** 2 - self._roots[1] ** 2
