"""How far a library's elementary function may be from the true value.

`benchmarks/elementary.py` measures NumPy, SciPy, PyTorch and XLA against these allowances.
"""

from typing import Any

import numpy as np

from numeric.case import Array
from numeric.rounding.precision import FLOAT32, FLOAT64, Precision

# In u of the result. Vector libraries promise 4 ulp, which is 8 u.
OWN_ERROR = 8
# The 16-bit types are computed in float32 and rounded, once per step of a short formula.
OWN_ERROR_16_BIT = 3

# XLA's float64 log1p uses one rational function for all |x| < sqrt(2) - 1, and loses up to
# 240 u at the lower end of that range.
_WEAK_LOG1P = (-0.4143, -0.35)
_WEAK_LOG1P_ERROR = 256
# exp(-750) is 0 in every type, so a larger square has nothing left to spoil.
_LARGEST_SQUARE = 750


def own_error(precision: Precision) -> int:
    """What every function is allowed, in u of its result."""
    return OWN_ERROR if precision.digits > 16 else OWN_ERROR_16_BIT


def extra_error(name: str, precision: Precision, x: Array, error: Array, size: Array) -> Any:
    """The absolute error that one function is allowed on top of that.

    Its argument is within `error` of `x`, and its result has the magnitude `size`.
    """
    roundings: Any = 0
    if precision.digits <= 16:
        # PyTorch's erf is 1 minus a float32 term here, so a tiny result has few digits or none.
        return OWN_ERROR * FLOAT32.u * (name == "erf")
    if name == "log1p" and precision == FLOAT64:
        low, high = _WEAK_LOG1P
        roundings = _WEAK_LOG1P_ERROR * ((x + error >= low) & (x - error <= high))
    elif name == "erfc":
        # The tail is exp(-x*x) over x, and that square is rounded. Below 1 it is 1 - erf(x).
        roundings = (np.minimum(x**2, _LARGEST_SQUARE) + OWN_ERROR) * (x > 0)
    elif name in ("sinh", "cosh"):
        # XLA puts off overflow by taking exp(x - log(2)), and that difference is rounded.
        roundings = abs(x)
    return np.fmax(roundings * precision.u * size, 0)  # NaN here is 0 * inf
