"""Chooses and joins the formula pieces of one objective. Only a user's expression loads SymPy."""

import re
from functools import lru_cache
from pathlib import Path

from derivations.effort import limited_effort
from numeric.generated.catalogue import ACTIVATIONS, FUSED, LOSSES
from numeric.objective import Objective

GENERATED = Path(__file__).parent / "generated"


def read_piece(*words: str, folder: Path = GENERATED) -> str:
    return (folder / ("_".join(words).replace("-", "_") + ".py")).read_text(encoding="utf-8")


def activation_source(activation: str, role: str, folder: Path = GENERATED) -> str:
    """The functions `role(t)` and `role_slope(t)`, for a name or an expression."""
    if activation in ACTIVATIONS:
        text = read_piece("activation", activation, folder=folder)
    else:
        text = _derive_activation(activation)
    return re.sub(r"(?<=def )rho", role, text)


def loss_source(objective: Objective, folder: Path = GENERATED) -> str:
    """The functions `distance(h, y)` and `distance_slope(h, y)`."""
    if objective.loss not in LOSSES:
        return _derive_loss(objective.loss)
    own = objective.softmax and (objective.output, objective.loss) in FUSED
    return read_piece("loss", f"softmax_{objective.loss}" if own else objective.loss, folder=folder)


def formula_source(objective: Objective, folder: Path = GENERATED) -> str:
    """Every scalar function that the objective's loss and gradient need."""
    output, loss = objective.output, objective.loss
    if (output, loss) in FUSED:
        head = read_piece("head", output, loss, folder=folder)
    elif loss in LOSSES and (objective.softmax or output in ACTIVATIONS):
        head = read_piece("head", "softmax_chain" if objective.softmax else "chain", folder=folder)
    else:
        head = _derive_head(output, loss)
    pieces = [
        read_piece("common", folder=folder),
        activation_source(objective.units[0], "hidden", folder),
        read_piece("softmax", folder=folder)
        if objective.softmax
        else activation_source(output, "output", folder),
        loss_source(objective, folder),
        head,
    ]
    return "\n\n".join(pieces)


@lru_cache(maxsize=64)
@limited_effort("The activation's slope")
def _derive_activation(text: str) -> str:
    from derivations import expressions
    from derivations.codegen import formulas

    return formulas.activation_piece(expressions.activation(text))


@lru_cache(maxsize=64)
@limited_effort("The loss's slope")
def _derive_loss(text: str) -> str:
    from derivations import expressions
    from derivations.codegen import formulas

    return formulas.loss_piece(expressions.distance(text))


@lru_cache(maxsize=64)
@limited_effort("The loss of this output")
def _derive_head(output: str, loss: str) -> str:
    from derivations import expressions
    from derivations.codegen import formulas

    softmax = output == "softmax"
    unit = None if softmax else expressions.activation(output)
    return formulas.head_piece(expressions.distance(loss, softmax), unit)
