"""Reads a gradient off one step of gradient descent."""

import math
from collections.abc import Sequence

import numpy as np

from numeric.case import Array
from numeric.rounding import Precision

_UPDATE_ROUNDINGS = 4
# Unless the rate is a power of 2, it is rounded itself, as are the product and the quotient by it.
_RATE_ROUNDINGS = 3


def gradient_of_step(
    old: Sequence[Array], new: Sequence[Array], rate: float, precision: Precision
) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    """The gradient in `new = old - rate * gradient`, and the most that rounding can move it by."""
    roundings = _UPDATE_ROUNDINGS
    if math.frexp(rate)[0] != 0.5:
        roundings += _RATE_ROUNDINGS
    relative = precision.gamma(roundings)
    with np.errstate(all="ignore"):
        grads = tuple((a - b) / rate for a, b in zip(old, new, strict=True))
        sizes = (
            abs(a) + np.where(np.isfinite(b), abs(b), 0) for a, b in zip(old, new, strict=True)
        )
        return grads, tuple((relative * size + precision.underflow) / rate for size in sizes)
