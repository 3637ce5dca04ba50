"""From a state dict, which has weights but no graph, to a chain of layers."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backproof.file_readers.limits import listed
from backproof.file_readers.models.model import Model, activation, not_covered
from backproof.file_readers.models.tensors import as_array
from derivations.errors import InputError

MAX_LAYERS = 500
_MAX_STEPS = 10_000
_CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model")
_UNCOVERED = {
    "attention": r"attention|attn|in_proj|[qkv]_proj|transformer|query",
    "a convolution": r"conv(?!er)",
    "a residual block": r"resid|res_?(block|net)|shortcut|skip|downsample|(^|[._])res[0-9._]",
    "a recurrent layer": r"weight_[ih]h|rnn|lstm|gru",
    "an embedding": r"embedding",
    "a LayerNorm": r"layer_?norm",
    "pooling": r"pool",
}
_INDEX = re.compile(r"[0-9]{1,18}")
_IN_PYTHON = "pass the model to backproof.certify as a torch.nn.Sequential"

Layers = dict[str, NDArray[Any]]


def uncovered(name: str) -> str | None:
    """What the name of a tensor or of a class shows it to be, if the theory does not cover it."""
    return next((what for what, sign in _UNCOVERED.items() if re.search(sign, name.lower())), None)


def from_state_dict(
    state: Mapping[Any, Any], stated: str | None, hidden: str | None, source: object
) -> Model:
    state = next((state[k] for k in _CHECKPOINT_KEYS if isinstance(state.get(k), Mapping)), state)
    layers = _layers({str(name): value for name, value in state.items()}, source)
    order = _order(layers, source)
    rho = activation(stated, hidden, len(order), source)
    if rho != "identity":
        _check_gaps(order, source)
    return Model([layers[name] for name in order], rho)


def _layers(state: dict[str, Any], source: object) -> Layers:
    for name in state:
        if name.endswith("running_mean"):
            raise InputError(
                f"{name} in {source} belongs to a BatchNorm, and a state dict does not show on "
                f"which side of the activation it stands. To have it folded in, {_IN_PYTHON}."
            )
    for name, value in state.items():
        if what := "a convolution" if getattr(value, "ndim", 0) > 2 else uncovered(name):
            raise not_covered(what, f"{name} in {source}")
    layers = {}
    for name, value in state.items():
        layer, _, role = name.rpartition(".")
        if role == "bias" and name.removesuffix("bias") + "weight" in state:
            continue
        if role != "weight" or not hasattr(value, "shape"):
            raise InputError(
                f"{name} in {source} is not the weight or bias of a linear layer, so its part in "
                f"the network is unknown. Remove it, or {_IN_PYTHON}."
            )
        weight = as_array(value, name)
        if weight.ndim < 2:
            raise not_covered("a LayerNorm, another norm or a PReLU", f"{name} in {source}")
        stored = state.get(name.removesuffix("weight") + "bias", np.zeros(len(weight)))
        bias = as_array(stored, f"The bias of {layer}")
        if bias.shape != weight.shape[:1]:
            raise InputError(
                f"{name} in {source} has the shape {weight.shape}, but its bias {bias.shape}. "
                "Store a row of weights for each unit."
            )
        layers[layer] = np.column_stack([bias, weight])
    if not 0 < len(layers) <= MAX_LAYERS:
        raise InputError(f"{source} has {len(layers)} layers. Give 1 to {MAX_LAYERS}.")
    return layers


def _order(layers: Layers, source: object) -> list[str]:
    """The one order in which the sizes chain, and names that differ in their numbers ascend.

    The stored order is no guide: safetensors sorts names, and PyTorch keeps that of definition.
    """
    series: dict[str, list[str]] = {}
    for name in sorted(layers, key=_numbers):
        series.setdefault(re.sub(r"[0-9]+", "#", name), []).append(name)
    if all(re.fullmatch(r"[0-9.]+", name) for name in layers):  # Sequentials, nested or not
        series = {"": sorted(layers, key=_numbers)}
    steps = 0

    def chains(done: list[str], queues: list[list[str]]) -> Iterator[list[str]]:
        nonlocal steps
        steps += 1
        if not any(queues):
            yield done
        for k, queue in enumerate(queues if steps < _MAX_STEPS else []):
            if queue and (not done or layers[queue[0]].shape[1] == len(layers[done[-1]]) + 1):
                yield from chains([*done, queue[0]], [*queues[:k], queue[1:], *queues[k + 1 :]])

    found = list(islice(chains([], list(series.values())), 2))
    if len(found) == 1 and steps < _MAX_STEPS:
        return found[0]
    sizes = listed(f"{name} ({t.shape[1] - 1} to {len(t)})" for name, t in layers.items())
    if found or steps >= _MAX_STEPS:
        raise InputError(
            f"The order of the layers in {source} is not clear: {sizes}. Number them as fc1, fc2, "
            f"..., or {_IN_PYTHON}."
        )
    raise InputError(
        f"The layers in {source} do not form one chain: {sizes}. Each must take the outputs of "
        "the one before; branches and residual blocks are not covered."
    )


def _numbers(name: str) -> list[int]:
    return [int(digits) for digits in _INDEX.findall(name)]


def _check_gaps(order: list[str], source: object) -> None:
    """An activation takes up an index of a Sequential. A ModuleList leaves no gaps at all."""
    gaps = {}
    for pair in pairwise(order):
        (one, _, i), (other, _, j) = (name.rpartition(".") for name in pair)
        if one == other and _INDEX.fullmatch(i) and _INDEX.fullmatch(j):
            gaps[pair] = (one, int(j) - int(i))
    spaced = {parent for parent, gap in gaps.values() if gap > 1} | {""}
    for (first, second), (parent, gap) in gaps.items():
        if gap == 1 and parent in spaced:
            raise InputError(
                f"No activation stands between the layers {first} and {second} of {source}. "
                f"Merge the two, or, if they are in a ModuleList, {_IN_PYTHON}."
            )
