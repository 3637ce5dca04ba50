"""A torch.nn.Sequential, as it runs in eval mode."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import nn

from backproof.file_readers.models.model import Model, Theta, activation, after_scaling, not_covered
from backproof.file_readers.models.state_dicts import uncovered
from backproof.file_readers.models.tensors import as_array
from derivations.errors import InputError

_PLAIN = {
    nn.Sigmoid: "sigmoid",
    nn.Tanh: "tanh",
    nn.ReLU: "relu",
    nn.Softsign: "softsign",
    nn.Mish: "mish",
    nn.SiLU: "silu",
    nn.Hardswish: "hardswish",
    nn.SELU: "selu",
}
_PASSIVE = (nn.Identity, nn.Dropout, nn.Dropout1d, nn.AlphaDropout)
_SOFTMAX = (nn.Softmax, nn.LogSoftmax)


def from_sequential(module: Any, hidden: str | None) -> Model:
    thetas: list[Theta] = []
    between: list[str] = []  # the activation before each layer but the first
    rho: str | None = None  # the activation since the last layer
    scale, shift = np.ones(1), np.zeros(1)  # the BatchNorms that await the next layer
    steps = [step for step in _steps(module, "The model") if not _is(step[1], *_PASSIVE)]
    head: Any = None
    if steps and _is(steps[-1][1], nn.Sigmoid, nn.LogSigmoid, *_SOFTMAX):
        _, head = steps.pop()  # it keeps the order of the logits, and so the prediction
    for where, step in steps:
        if _is(step, nn.Linear):
            weight = as_array(step.weight, where)
            bias = np.zeros(len(weight)) if step.bias is None else as_array(step.bias, where)
            if thetas:
                _check_width(len(thetas[-1]), weight.shape[1], where)
                between.append(rho or "identity")
            if len(scale) > 1:
                _check_width(len(scale), weight.shape[1], where)
            thetas.append(after_scaling(np.column_stack([bias, weight]), scale, shift))
            rho, scale, shift = None, np.ones(1), np.zeros(1)
        elif _is(step, nn.BatchNorm1d):
            times, plus = _batch_norm(step, where)
            if thetas and rho is None:
                _check_width(len(thetas[-1]), len(times), where)
                thetas[-1] = thetas[-1] * times[:, None]
                thetas[-1][:, 0] += plus
            else:
                scale, shift = scale * times, shift * times + plus
        elif not (_is(step, nn.Flatten) and not thetas and step.end_dim == -1):
            name = _activation(step, where)
            if rho or not thetas:
                raise not_covered("an activation that follows no linear layer", where)
            rho = name
    if rho:
        raise not_covered(f"followed by {rho}", "The last linear layer")
    if len(set(between)) > 1:
        raise not_covered(f"made of mixed activations ({', '.join(between)})", "The model")
    model = Model(thetas, activation(next(iter(between), None), hidden, len(thetas), "the model"))
    if _is(head, *_SOFTMAX) and (head.dim not in (None, 1, -1) or model.outputs == 1):
        raise not_covered("a softmax that is not over several classes", "The last module")
    return model


def _is(module: Any, *kinds: Any) -> bool:
    """A subclass with a forward of its own may compute anything."""
    return any(isinstance(module, k) and type(module).forward is k.forward for k in kinds)


def _steps(module: Any, where: str) -> Iterator[tuple[str, Any]]:
    if module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module):
        raise InputError(f"{where} has a hook, which may change what it computes. Remove it.")
    if not _is(module, nn.Sequential):
        yield where, module
        return
    path = "Module " if where == "The model" else f"{where.partition(' (')[0]}."
    for k, child in enumerate(module):  # children() would skip a module that is used twice
        yield from _steps(child, f"{path}{k} ({type(child).__name__})")


def _check_width(given: int, taken: int, where: str) -> None:
    if given != taken:
        raise InputError(f"{where} takes {taken} values, but is given {given}. Match the sizes.")


def _batch_norm(norm: Any, where: str) -> tuple[Any, Any]:
    if norm.training or norm.running_mean is None:
        raise InputError(
            f"{where} uses the statistics of each batch, so it is no function of one point. Call "
            "model.eval(), and keep track_running_stats=True."
        )
    scale = 1 / np.sqrt(as_array(norm.running_var, where) + norm.eps)
    if norm.weight is not None:
        scale = scale * as_array(norm.weight, where)
    bias = 0 if norm.bias is None else as_array(norm.bias, where)
    return scale, bias - scale * as_array(norm.running_mean, where)


def _activation(step: Any, where: str) -> str:
    for kind, name in _PLAIN.items():
        if _is(step, kind):
            return name
    if _is(step, nn.GELU):
        return "gelu" if step.approximate == "none" else "gelu_tanh"
    if _is(step, nn.LeakyReLU):
        slope = float(step.negative_slope)
        return "leaky_relu" if slope == 0.01 else f"max(t, 0) + {slope}*min(t, 0)"
    if _is(step, nn.ELU):
        return "elu" if step.alpha == 1 else f"max(t, 0) + {float(step.alpha)}*elu(min(t, 0))"
    if _is(step, nn.Hardtanh):  # ReLU6 too
        low, high = float(step.min_val), float(step.max_val)
        return "hardtanh" if (low, high) == (-1, 1) else f"min(max(t, {low}), {high})"
    if _is(step, nn.Softplus) and step.threshold >= 20:
        beta = float(step.beta)
        return "softplus" if beta == 1 else f"softplus({beta}*t)/{beta}"
    kinds = (uncovered(type(part).__name__) for part in step.modules())
    if what := next(filter(None, kinds), None):
        raise not_covered(what, where)
    if type(step).__module__.startswith("torch."):
        raise not_covered(f"a {type(step).__name__}", where)
    raise InputError(
        f"{where} has a forward of its own, which may hold a residual connection or anything else "
        "that the theory does not cover. If it is a plain chain, list its layers and activations "
        "in a torch.nn.Sequential."
    )
