"""What may happen inside a kernel: where it rounds, and to which type."""

from dataclasses import dataclass

from derivations.errors import unknown_name
from numeric.rounding.precision import FLOAT32, FLOAT64, Precision

INSIDES = ("float64", "float32", "tf32", "mixed", "storage")  # the tightest first
# Rearranged code takes more steps than the definition, so each step may round this many times.
# The 16-bit types get no margin: there the definition already rounds far more often than code does.
MARGIN = 4
# Two operands keep 11 bits each, and the hardware may truncate them.
_TF32_PRODUCT = 2 * 2.0**-10


@dataclass(frozen=True)
class Model:
    storage: Precision  # the coarsest type among the inputs and the results
    inside: str
    rearranged: bool = True  # products of sums may be multiplied out
    lenient: bool = False  # it also allows for saturation, overflow and underflow on the way
    even_ties: bool = False  # ties of a maximum share its gradient equally
    exact_ties: bool = False  # equal values compare as equal, as `relu(z) <= 0` relies on

    @property
    def working(self) -> Precision:
        """The type that any value may be rounded to."""
        if self.inside in ("mixed", "storage"):
            return self.storage
        return FLOAT64 if self.inside == "float64" else FLOAT32

    @property
    def step(self) -> float:
        """The relative error of one operation."""
        return self.working.u * (MARGIN if self.working.digits > 16 and self.rearranged else 1)

    def sum_error(self, terms: int, *, scattered: bool) -> float:
        """Of a sum in any order. Scattered terms are added into the array that holds the result."""
        if terms <= 1 and self.inside != "tf32":
            return 0.0
        accumulator = FLOAT32 if self.inside == "mixed" and not scattered else self.working
        operands = _TF32_PRODUCT if self.inside == "tf32" and not scattered else 0.0
        return accumulator.gamma(max(terms - 1, 0)) + self.step + operands


def insides_for(storage: Precision) -> tuple[str, ...]:
    """Those that differ for this type, the tightest first."""
    if storage.digits <= 16:
        return ("float32", "mixed", "storage")
    return ("float64", "float32", "tf32") if storage == FLOAT64 else ("float32", "tf32")


def model_for(storage: Precision, inside: str | None) -> Model:
    if inside is not None and (not isinstance(inside, str) or inside not in INSIDES):
        raise unknown_name("inside", inside, INSIDES)
    if inside in (None, "mixed", "storage") and storage.digits > 16:
        inside = storage.name
    return Model(storage, inside or "mixed")
