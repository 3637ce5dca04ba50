"""Recognises a built-in that is spelt out, so that both spellings are checked alike."""

from dataclasses import replace
from functools import lru_cache

from numeric.generated.catalogue import ACTIVATIONS, LOSSES
from numeric.objective import Objective


@lru_cache(maxsize=256)
def by_name(objective: Objective) -> Objective:
    """The same objective, with each expression that equals a built-in replaced by its name."""
    hidden, output, loss = objective.hidden, objective.output, objective.loss
    if hidden in ACTIVATIONS and output in (*ACTIVATIONS, "softmax") and loss in LOSSES:
        return objective
    from derivations import recognition  # loads SymPy, which built-ins do without

    hidden = recognition.activation_name(hidden)
    if not objective.softmax:
        output = recognition.activation_name(output)
    name = recognition.loss_name(loss, objective.softmax)
    # Objective refuses the name "cross-entropy" for outputs that are no probabilities.
    if name != "cross-entropy" or output in ("sigmoid", "softmax"):
        loss = name
    if loss == "cross-entropy" and output in set(ACTIVATIONS) - {"sigmoid"}:
        output = objective.output
    return replace(objective, hidden=hidden, output=output, loss=loss)
