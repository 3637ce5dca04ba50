"""The parts of an objective in PyTorch: to recognise them in a module, and to complete one."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch.nn import functional

from derivations.errors import InputError
from numeric.generated.catalogue import ACTIVATIONS
from numeric.objective import Objective

Function = Callable[..., Any]

_UNITS: dict[str, Function] = {
    **{name: getattr(functional, name) for name in ACTIVATIONS if hasattr(functional, name)},
    "identity": lambda z: z,
    "sin": torch.sin,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "softmax": partial(torch.softmax, dim=1),
    "log_softmax": partial(torch.log_softmax, dim=1),
}
_WEIGHTS = ("weight", "pos_weight")
# PyTorch's losses by class and by function: the output that each applies itself, and its cost.
_CRITERIA = {
    ("BCEWithLogitsLoss", "binary_cross_entropy_with_logits"): ("sigmoid", "cross-entropy"),
    ("CrossEntropyLoss", "cross_entropy"): ("softmax", "cross-entropy"),
    ("NLLLoss", "nll_loss"): ("softmax", "cross-entropy"),
    ("BCELoss", "binary_cross_entropy"): ("sigmoid", "cross-entropy"),
    ("MSELoss", "mse_loss"): (None, "(h - y)**2"),
    ("L1Loss", "l1_loss"): (None, "absolute"),
}


def unit_between(pairs: Iterable[tuple[Any, Any]]) -> str | None:
    """The name of the function that takes each first tensor to the second, if one does."""
    pairs = list(pairs)
    if any(not torch.is_tensor(a) or a.numel() != z.numel() for z, a in pairs):
        return None

    def distance(name: str) -> float:
        gaps = [(_UNITS[name](z) - a.reshape(z.shape)).abs() / (1 + z.abs()) for z, a in pairs]
        return max(float(gap.nan_to_num(1.0).max()) for gap in gaps)

    # This only proposes a name. The check then holds the module to it within rounding.
    nearest = min(_UNITS, key=distance)
    return nearest if distance(nearest) < 1e-4 else None


def criterion_fields(criterion: Any, last: str | None) -> dict[str, str] | None:
    """What one of PyTorch's own losses says of the objective, after a module ending in `last`."""
    for (kind, name), (output, loss) in _CRITERIA.items():
        if isinstance(criterion, getattr(torch.nn, kind)) or criterion is getattr(functional, name):
            weighted = any(getattr(criterion, n, None) is not None for n in _WEIGHTS)
            if weighted or getattr(criterion, "label_smoothing", None):
                raise InputError(
                    f"No objective has class weights or label smoothing. Check a plain {kind}()."
                )
            mean = "mean" if output == "softmax" else "mean-all"
            summed = getattr(criterion, "reduction", "mean") == "sum"
            output = output or ("softmax" if last == "log_softmax" else last or "identity")
            return {"output": output, "loss": loss, "reduction": "sum" if summed else mean}
    return None


def total_loss(
    objective: Objective, last: str, out: Any, Y: Any, layers: Sequence[Any], lam: float
) -> Any:
    """The objective for a module whose output went through `last`, in float64 from there on."""
    costs = _costs(objective, last, out.double().reshape(Y.shape), Y.double())
    penalised = [layer.weight for layer in layers]
    penalised += [layer.bias for layer in layers if objective.penalize_bias]
    squares = sum((parameter.double() ** 2).sum() for parameter in penalised)
    m, K = Y.shape
    return objective.data_weight(m, K) * costs.sum() + objective.penalty_factor(lam, m) * squares


def _costs(objective: Objective, last: str, out: Any, Y: Any) -> Any:
    entropy = objective.loss == "cross-entropy"
    if last == "log_softmax":
        if entropy:
            return -Y * out
        out = out.exp()
    elif last == "identity":  # logits
        if entropy and objective.softmax:
            return -Y * torch.log_softmax(out, 1)
        if entropy and objective.output == "sigmoid":
            return -Y * functional.logsigmoid(out) - (1 - Y) * functional.logsigmoid(-out)
        out = (_UNITS.get(objective.output) or _compiled(objective.output))(out)
    if entropy:
        # A label of 0 takes no logarithm, whose slope at an output of 0 would be NaN.
        hit = -Y * torch.where(Y > 0, out, 1.0).log()
        return hit if objective.softmax else hit - (1 - Y) * torch.where(Y < 1, -out, 0.0).log1p()
    if objective.loss in ("squared", "absolute"):
        return (out - Y) ** 2 / 2 if objective.loss == "squared" else (out - Y).abs()
    return _compiled(objective.loss, cost=True)(out, Y)


@cache
def _compiled(text: str, cost: bool = False) -> Function:
    """An expression as a function of tensors, whose slope is SymPy's and not autograd's."""
    import numpy as np
    import sympy

    from derivations import expressions, symbols

    expression = expressions.distance(text) if cost else expressions.activation(text)
    variables = (symbols.h, symbols.y) if cost else (symbols.t,)
    both = sympy.lambdify(variables, [expression, expression.diff(variables[0])], "scipy")

    def function(x: Any, *rest: Any) -> Any:
        with np.errstate(all="ignore"):
            value, slope = both(x.detach().numpy(), *(tensor.numpy() for tensor in rest))
        value, slope = (torch.tensor(np.asarray(a, float)) for a in (value, slope))
        return value + slope * (x - x.detach())

    return function
