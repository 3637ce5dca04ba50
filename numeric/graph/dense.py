"""An `Objective` and its arrays, in the terms of the dense network's graph."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from derivations import expressions, network
from derivations.graph.dense import Definition, forward, with_gradients
from derivations.graph.sizes import Sizes
from numeric.case import Array, Case
from numeric.graph.interpreter import Arithmetic, run
from numeric.graph.plain import values
from numeric.objective import Objective


@lru_cache(maxsize=512)
def definition_of(objective: Objective, layers: int) -> Definition:
    """Its formulas, for a network with this many weight matrices."""
    return Definition(
        tuple(map(expressions.activation, objective.activations(layers))),
        None if objective.softmax else expressions.activation(objective.output),
        expressions.distance(objective.loss, objective.softmax),
        network.REDUCTIONS[objective.reduction],
        expressions.penalty_factor(objective.penalty),
        objective.penalize_bias,
        objective.bias,
    )


def sizes_of(widths: Sequence[int], m: int) -> Sizes:
    return {"m": m, **{f"s{n}": width for n, width in enumerate(widths)}}


def inputs_of(thetas: Sequence[Array], X: Array) -> tuple[dict[str, Array], Sizes]:
    """The inputs and the sizes of the forward graph, from arrays in the native layout."""
    arrays = {"X": np.transpose(X)}
    for n, theta in enumerate(thetas, 1):
        arrays[f"W{n}"], arrays[f"b{n}"] = theta[:, 1:], theta[:, :1]
    return arrays, sizes_of([X.shape[1], *map(len, thetas)], len(X))


def logits_of(thetas: Sequence[Array], hidden: str, X: Array, arithmetic: Arithmetic) -> Any:
    """The forward pass alone. The result has a column for each sample."""
    graph = forward((expressions.activation(hidden),) * (len(thetas) - 1))
    return run(graph, arithmetic, *inputs_of(thetas, X))[graph.outputs["logits"]]


def loss_and_gradient(case: Case, objective: Objective) -> tuple[float, tuple[Array, ...]]:
    """In float64 with no bounds, and with nothing to compile."""
    arrays, sizes = inputs_of(case.thetas, case.X)
    arrays |= {"Y": case.Y.T, "lam": np.array(case.lam), "dJ": np.array(1.0)}
    found = values(with_gradients(definition_of(objective, len(case.thetas))), arrays, sizes)
    return float(found["J"]), tuple(
        np.concatenate([found.get(f"db{n}", 0 * theta[:, :1]), found[f"dW{n}"]], axis=1)
        for n, theta in enumerate(case.thetas, 1)
    )
