"""An activation on large arrays, with a rigorous bound on the error of each value.

The leading bits of a float name its cell. Arb encloses the value at the cell's end nearest 0 and
the slope across it, once, and the mean value theorem does the rest. Cells shrink towards 0, so a
kink there costs nothing.
"""

import math
from functools import lru_cache

import numpy as np
from flint import arb

from derivations import expressions
from derivations.symbols import t
from numeric.arb_precision import working_precision
from numeric.enclosure.balls import ball_function
from numeric.enclosure.intervals import ball_interval
from numeric.rademacher.constants import certified
from numeric.rademacher.inputs import Array
from numeric.rademacher.outward import PRECISION, TINY, gamma

DROPPED_BITS = np.uint64(44)  # leaves the sign, the exponent and 256 cells to each power of 2
CELLS = 2**20


class Tabulated:
    def __init__(self, activation: str) -> None:
        self.lipschitz = certified(activation).lipschitz.high
        self._rho = ball_function(expressions.activation(activation), t)
        self._known = np.zeros(CELLS, dtype=bool)
        self._value, self._slope, self._error = np.zeros((3, CELLS))

    def approximate(self, x: Array) -> tuple[Array, Array]:
        """Values and slopes."""
        cells, offsets = self._locate(x)
        slopes = self._slope.take(cells)
        return self._value.take(cells) + slopes * offsets, slopes

    def enclose(self, x: Array) -> tuple[Array, Array]:
        """Values, and bounds on their errors."""
        cells, offsets = self._locate(x)
        return self._value.take(cells) + self._slope.take(cells) * offsets, self._error.take(cells)

    def _locate(self, x: Array) -> tuple[np.ndarray, Array]:
        leading = np.ascontiguousarray(x).view(np.uint64) >> DROPPED_BITS
        cells = leading.view(np.int64)
        if not (known := self._known.take(cells)).all():
            with working_precision(PRECISION):
                for cell in np.unique(cells[~known]).tolist():
                    self._fill(cell)
        return cells, x - (leading << DROPPED_BITS).view(np.float64)

    def _fill(self, cell: int) -> None:
        ends = np.array([cell, cell + 1], dtype=np.uint64) << DROPPED_BITS
        near, far = ends.view(np.float64).tolist()
        value, slope, error = math.nan, math.nan, math.nan
        if math.isfinite(near) and math.isfinite(far):
            values = ball_interval(self._rho(arb(near)).value)
            slopes = ball_interval(self._rho(arb(near).union(arb(far))).slope)
            low, high = max(slopes.low, -self.lipschitz), min(slopes.high, self.lipschitz)
            value, slope, width = values.low, (low + high) / 2, abs(far - near)
            error = (values.high - value + max(high - slope, slope - low) * width) * (1 + gamma(2))
            error += gamma(0) * (abs(value) + abs(slope) * width) + TINY
        self._value[cell], self._slope[cell], self._error[cell] = value, slope, error
        self._known[cell] = True


@lru_cache(maxsize=16)
def tabulated(activation: str) -> Tabulated:
    return Tabulated(activation)
