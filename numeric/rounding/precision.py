"""The floating-point types that checked code may work in."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from derivations.errors import unknown_name
from numeric.case import Array

# n independent roundings, each of at most u, next to never add up to this many times sqrt(n) u.
_DEVIATIONS = 4


@dataclass(frozen=True)
class Precision:
    name: str
    digits: int  # significant bits
    min_exponent: int  # the smallest normal number is 2**min_exponent
    flushes: bool = True  # whether common hardware and compilers may flush subnormals to zero
    independent: bool = False  # roundings partly cancel, as they do in practice; no worst case

    @property
    def u(self) -> float:
        """The unit roundoff."""
        return 2.0**-self.digits

    @cached_property
    def largest(self) -> float:
        return math.ldexp(2 - 2 * self.u, 1 - self.min_exponent)

    @property
    def underflow(self) -> float:
        """The most that one operation loses near zero."""
        return 2.0 ** (self.min_exponent - (0 if self.flushes else self.digits - 1))

    def gamma(self, n: int) -> float:
        """The relative error that n roundings can build up."""
        steps = min(n, _DEVIATIONS * math.sqrt(n)) if self.independent else n
        return math.expm1(min(steps * math.log1p(self.u), 700.0))

    def round(self, values: Array) -> Array:
        """The nearest numbers of this type, held in float64. Overflow is not applied."""
        if self.digits >= 53:
            return values
        scale = np.maximum(np.frexp(values)[1], self.min_exponent + 1) - self.digits
        return np.asarray(np.ldexp(np.rint(np.ldexp(values, -scale)), scale))


FLOAT64 = Precision("float64", 53, -1022)
FLOAT32 = Precision("float32", 24, -126)
FLOAT16 = Precision("float16", 11, -14, flushes=False)
BFLOAT16 = Precision("bfloat16", 8, -126)
PRECISIONS = {p.name: p for p in (FLOAT64, FLOAT32, FLOAT16, BFLOAT16)}


def dtype_name(dtype: Any) -> str:
    """The plain name of a NumPy, PyTorch or JAX type."""
    try:
        return str(np.dtype(dtype).name)
    except (TypeError, ValueError):
        return str(dtype).removeprefix("torch.")


def precision_of(dtype: Any) -> Precision:
    """The precision that a name or a framework's type stands for."""
    if isinstance(dtype, Precision):
        return dtype
    name = dtype_name(dtype)
    if name not in PRECISIONS:
        raise unknown_name("dtype", name, PRECISIONS)
    return PRECISIONS[name]
