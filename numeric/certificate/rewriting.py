"""The same classifier with smaller norms, over the fixed features, and those norms rounded up.

A rewritten layer is never run. It stands for an exact matrix, within `error` of `value`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from derivations import expressions
from numeric.certificate.inputs import Range
from numeric.certificate.margins import SAFETY
from numeric.rademacher.inputs import Array
from numeric.rademacher.outward import TINY, gamma
from numeric.rounding import FLOAT64, Allowance, Tracked
from numeric.rounding.tracked import Context, matrix_product


@dataclass(frozen=True)
class Rewritten:
    """`path_norm` is None unless there is a hidden layer and rho(c t) = c rho(t) for c > 0."""

    hidden: str
    norms: tuple[float, ...]
    path_norm: float | None
    steps: tuple[str, ...]


def rewrite(thetas: Sequence[Array], hidden: str, input_range: Range | None) -> Rewritten:
    context, steps = Context(FLOAT64, Allowance.STABLE), []
    kept = _without_unused_units(thetas)
    if dropped := sum(map(len, thetas)) - sum(map(len, kept)):
        units = "units" if dropped > 1 else "unit"
        steps.append(f"{dropped} hidden {units} with no outgoing weight dropped")
    layers = [context.exact(theta).spread(theta.shape) for theta in kept]
    half = context.given(0.5)
    if len(kept[-1]) == 2:
        layers[-1] = layers[-1][1:] - layers[-1][:1]
        steps.append("two outputs replaced by their difference")
    if input_range:
        low, high = map(context.given, input_range)
        layers[0] = _substituted(layers[0], (high - low) * half, (high + low) * half)
    if len(layers) == 1:
        hidden = "identity"
    elif hidden == "sigmoid":
        layers[1:] = [_substituted(layer, half, half) for layer in layers[1:]]
        layers[:-1] = [layer * half for layer in layers[:-1]]
        hidden = "tanh"
        steps.append("sigmoid(t) written as (1 + tanh(t/2)) / 2")
    homogeneous = len(layers) > 1 and expressions.is_homogeneous(hidden)
    with np.errstate(over="ignore"):
        below = [_sizes(layer) for layer in layers[:-1]]
        tops = [_sizes(top) for top in _output_layers(layers[-1])]
        costs = [_path_norm([*below, top] if homogeneous else [top]) for top in tops]
    best = int(np.argmin(costs))
    if best:
        steps.append("one common function subtracted from all outputs")
    norms = tuple(_path_norm([sizes]) for sizes in (*below, tops[best]))
    return Rewritten(hidden, norms, costs[best] if homogeneous else None, tuple(steps))


def _without_unused_units(thetas: Sequence[Array]) -> list[Array]:
    layers = list(thetas)
    for k in range(len(layers) - 1, 0, -1):
        used = layers[k][:, 1:].any(axis=0)
        if used.any():
            layers[k], layers[k - 1] = layers[k][:, np.append(True, used)], layers[k - 1][used]
    return layers


def _substituted(layer: Tracked, scale: Tracked, shift: Tracked) -> Tracked:
    """The layer over u, where its inputs are `scale` u + `shift`."""
    context, weights = layer.context, layer[:, 1:]
    total = matrix_product(weights, context.exact(np.ones((weights.value.shape[1], 1))))
    parts = layer[:, :1] + total * shift, weights * scale
    return Tracked(
        np.hstack([part.value for part in parts]),
        np.hstack([part.error for part in parts]),
        context,
    )


def _output_layers(layer: Tracked) -> list[Tracked]:
    """Subtracting one row from all leaves every margin as it is."""
    rows = layer.value
    if len(rows) == 1:
        return [layer]
    median, midrange = np.median(rows, axis=0), (rows.max(axis=0) + rows.min(axis=0)) / 2
    common = median, rows.mean(axis=0), midrange
    return [layer, *(layer - layer.context.exact(row) for row in common)]


def _sizes(layer: Tracked) -> Array:
    return np.asarray(layer.size + SAFETY * layer.error + TINY)


def _path_norm(layers: Sequence[Array]) -> float:
    """Of one layer, it is the layer norm."""
    reach = np.ones(layers[0].shape[1] - 1)
    for sizes in layers:
        reach = (sizes @ np.append(1.0, reach)) * (1 + gamma(sizes.shape[1] + 2))
    return float(reach.max())
