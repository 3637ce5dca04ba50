"""The right answer, with a worst-case bound on what rounding may do to it."""

from numeric.rounding.network import Reference, reference
from numeric.rounding.precision import FLOAT32, FLOAT64, Precision, precision_of
from numeric.rounding.tracked import Allowance, Tracked

__all__ = [
    "FLOAT32",
    "FLOAT64",
    "Allowance",
    "Precision",
    "Reference",
    "Tracked",
    "precision_of",
    "reference",
]
