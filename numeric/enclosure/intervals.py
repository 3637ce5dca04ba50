"""Balls as float64 intervals, the form in which they leave this package."""

import math
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from flint import arb
from numpy.typing import ArrayLike, NDArray

Bound = TypeVar("Bound", float, NDArray[np.float64])


@dataclass(frozen=True)
class Interval(Generic[Bound]):
    """The true value lies in [low, high], entry by entry. (-inf, inf) means nothing is known."""

    low: Bound
    high: Bound

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.low).all() and np.isfinite(self.high).all())

    def distance(self, value: ArrayLike) -> NDArray[np.float64]:
        """How far each entry of `value` lies outside. A NaN is infinitely far."""
        entries: Any = np.asarray(value, dtype=np.float64)
        with np.errstate(invalid="ignore", over="ignore"):
            outside = np.maximum(self.low - entries, entries - self.high)
        inside = (self.low <= entries) & (entries <= self.high)
        return np.where(inside, 0.0, np.where(np.isnan(outside), np.inf, outside))


def ball_interval(ball: arb) -> Interval[float]:
    """The narrowest float64 interval around a ball."""
    if not ball.is_finite():
        return Interval(-math.inf, math.inf)
    lower, upper = ball.lower(), ball.upper()
    low, high = float(lower), float(upper)
    while not arb(low) <= lower:
        low = math.nextafter(low, -math.inf)
    while not arb(high) >= upper:
        high = math.nextafter(high, math.inf)
    return Interval(low, high)
