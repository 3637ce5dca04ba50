"""Which loss a network is meant to compute."""

import math
from dataclasses import dataclass, fields
from functools import lru_cache

from derivations.errors import InputError, unknown_name
from derivations.syntax import arithmetic, quoted
from numeric.generated.catalogue import ACTIVATIONS, LOSSES, REDUCTIONS


@dataclass(frozen=True)
class Objective:
    """A regularised loss. The defaults are equation (5).

    hidden: an activation's name, or an expression in t.
    output: "softmax", or anything that `hidden` takes.
    loss: "cross-entropy", "squared" (with its 1/2), "absolute", or an expression in h and y.
    reduction: "mean" over samples, "sum", or "mean-all" over samples and outputs.
    penalty: the factor before the sum of squared weights, an expression in lam and m.
    penalize_bias: whether that sum takes in the biases.
    """

    hidden: str = "sigmoid"
    output: str = "sigmoid"
    loss: str = "cross-entropy"
    reduction: str = "mean"
    penalty: str = "lam/(2*m)"
    penalize_bias: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            value, wanted = getattr(self, field.name), type(field.default)
            if not isinstance(value, wanted):
                raise InputError(
                    f"Objective's {field.name} must be a {wanted.__name__} such as "
                    f"{field.default!r}, not {type(value).__name__}."
                )
        if self.reduction not in REDUCTIONS:
            raise unknown_name("reduction", self.reduction, REDUCTIONS)
        if self.hidden == "softmax":
            raise InputError("softmax is for the output only; choose another hidden activation.")
        if self.output.isidentifier() and self.output not in (*ACTIVATIONS, "softmax", "t"):
            raise unknown_name("output", self.output, (*ACTIVATIONS, "softmax"))
        if self.loss == "cross-entropy" and self.output in set(ACTIVATIONS) - {"sigmoid"}:
            raise InputError(
                f"Cross-entropy needs outputs between 0 and 1, and {self.output} leaves that "
                'range. Use the output "sigmoid" or "softmax", or the loss "squared".'
            )
        self.penalty_factor(1.0, 7)
        self._read_expressions()

    def _read_expressions(self) -> None:
        units = [u for u in (self.hidden, self.output) if u not in (*ACTIVATIONS, "softmax")]
        if units or self.loss not in LOSSES:
            from derivations import expressions  # loads SymPy, which built-ins do without

            for unit in units:
                expressions.activation(unit)
            expressions.distance(self.loss)

    @property
    def softmax(self) -> bool:
        return self.output == "softmax"

    def data_weight(self, m: int, K: int) -> float:
        """What the sum of all costs is multiplied by."""
        return _data_weight(self.reduction, m, K)

    def penalty_factor(self, lam: float, m: int) -> float:
        """What the sum of squared weights is multiplied by."""
        return _penalty_factor(self.penalty, lam, m)

    def __str__(self) -> str:
        penalty = f"penalty {self.penalty}" + ", biases included" * self.penalize_bias
        return f"{self.hidden} -> {self.output}, {self.reduction} {self.loss}, " + (
            "no penalty" if self.penalty == "0" else penalty
        )


@lru_cache(maxsize=256)
def _data_weight(reduction: str, m: int, K: int) -> float:
    return arithmetic(REDUCTIONS[reduction], m=m, K=K)


@lru_cache(maxsize=1024)
def _penalty_factor(text: str, lam: float, m: int) -> float:
    factor = arithmetic(text, lam=lam, m=m)
    if not 0 <= factor < math.inf:
        raise InputError(
            f"The penalty factor {quoted(text)} is {factor} at lam = {lam:g} and m = {m}. "
            'It must be finite and not negative, as "lam/(2*m)" is.'
        )
    return factor
