"""Recognises a built-in that is spelt out, so that both spellings are checked alike."""

from dataclasses import replace
from functools import lru_cache

from numeric.generated.catalogue import ACTIVATIONS, LOSSES
from numeric.objective import Objective


@lru_cache(maxsize=256)
def by_name(objective: Objective) -> Objective:
    """The same objective, with each expression that equals a built-in replaced by its name."""
    spelt = [unit for unit in objective.units if unit not in (*ACTIVATIONS, "softmax")]
    if not spelt and objective.loss in LOSSES:
        return objective
    from derivations import recognition  # loads SymPy, which built-ins do without

    names = {unit: recognition.activation_name(unit) for unit in spelt}
    output = names.get(objective.output, objective.output)
    loss = recognition.loss_name(objective.loss, objective.softmax)
    # Objective refuses the name "cross-entropy" for outputs that are no probabilities.
    if loss == "cross-entropy" and output not in ("sigmoid", "softmax"):
        loss = objective.loss
        output = objective.output if loss == "cross-entropy" else output
    hidden = replace(objective, loss="squared").with_units(names).hidden
    return replace(objective, hidden=hidden, output=output, loss=loss)
