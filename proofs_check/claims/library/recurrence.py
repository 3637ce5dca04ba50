"""Backpropagation is the derivative, whatever the hidden activation."""

from collections.abc import Iterator, Mapping
from typing import Any

from derivations.activations import ACTIVATIONS
from derivations.losses import LOSSES, SOFTMAX_LOSSES
from derivations.network import REDUCTIONS
from derivations.written_out import Expanded, name_units
from proofs_check.claims.claim import claim, for_each
from proofs_check.claims.relations import Equal, Relation

# No hidden layer to three. Unequal widths show a missing transpose, equal ones a misplaced one.
SHAPES = [
    {"sizes": (2, 3), "m": 2},
    {"sizes": (2, 2, 2), "m": 2},
    {"sizes": (1, 3, 2, 1), "m": 2},
    {"sizes": (1, 2, 2, 2, 2), "m": 1},
]
HEADS: dict[str, dict[str, Any]] = {
    "sigmoid-cross-entropy": {},
    "sigmoid-squared": {"distance": LOSSES["squared"], "data_weight": REDUCTIONS["mean-all"]},
    "identity-squared": {
        "output": ACTIVATIONS["identity"],
        "distance": LOSSES["squared"],
        "data_weight": REDUCTIONS["sum"],
        "penalize_bias": True,
    },
    "softmax-cross-entropy": {"output": None, "distance": SOFTMAX_LOSSES["cross-entropy"]},
    "softmax-squared": {"output": None, "distance": LOSSES["squared"]},
}


@for_each(HEADS)
@claim("recurrence/{}", evidence="symbolic", cases=SHAPES)
def recurrence(head: Mapping[str, Any], sizes: tuple[int, ...], m: int) -> Iterator[Relation]:
    """With a {} head and any differentiable rho, the backprop recurrence equals the derivative of
    the fully expanded J in every weight, on shapes of up to three hidden layers."""
    net = Expanded(sizes, m, **head)
    for found, right in zip(net.recurrence(), net.gradient, strict=True):
        named = name_units(found, right)
        yield from map(Equal, *named)
