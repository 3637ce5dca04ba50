"""The reverse pass gives the derivative, whatever the hidden activation."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from derivations.activations import ACTIVATIONS
from derivations.graph import dense
from derivations.graph.nodes import Axes, Map, Node, slot
from derivations.losses import LOSSES, SOFTMAX_LOSSES
from derivations.network import REDUCTIONS
from derivations.stable import stabilise, unfold
from derivations.symbols import lam
from derivations.written_out import Expanded, logit, name_units
from numeric.graph.dense import inputs_of
from numeric.graph.interpreter import run
from numeric.graph.plain import Plain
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


def entrywise(function: Any, *arrays: Any) -> Any:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


class Symbolic(Plain):
    """The arithmetic of arrays whose entries are SymPy expressions."""

    def given(self, name: str, array: Any) -> Any:
        return np.asarray(array, object)

    def constant(self, array: Any) -> Any:
        return entrywise(lambda x: sp.Rational(x) if np.isfinite(x) else sp.S(x), array * 1.0)

    def map(self, op: Map, operands: Sequence[Any], shape: tuple[int, ...]) -> Any:
        def entry(*values: Any) -> Any:
            return op.expr.xreplace({slot(k): sp.S(value) for k, value in enumerate(values)})

        return np.broadcast_to(entrywise(entry, *operands) if operands else op.expr, shape)

    def largest(self, node: Node, axes: Axes, x: Any) -> Any:
        """A softmax's shift is taken as 0 here. The layers' claims show that it cancels."""
        return np.full(x.sum(axes, keepdims=True).shape, sp.S.Zero, object)


class _Stabilised(Symbolic):
    def map(self, op: Map, operands: Sequence[Any], shape: tuple[int, ...]) -> Any:
        return super().map(Map(unfold(stabilise(op.expr))), operands, shape)


def by_the_reverse_pass(net: Expanded) -> list[sp.Matrix]:
    """The gradient as the graph gives it, in the stable forms that are run, on the same symbols."""
    hidden = (net.hidden,) * (len(net.thetas) - 1)
    factors = net.data_weight, net.penalty_factor, net.penalize_bias
    graph = dense.with_gradients(dense.Definition(hidden, net.output, net.distance, *factors))
    arrays, sizes = inputs_of([np.array(theta) for theta in net.thetas], np.array(net.X.T))
    logits = {node for node, site in graph.sites.items() if site.name[0] == "z"}
    found = run(
        graph,
        _Stabilised(),
        {**arrays, "Y": net.Y, "lam": lam, "dJ": sp.S.One},
        sizes,
        visit=lambda node, x: entrywise(logit, x) if node in logits else np.asarray(x, object),
    )
    return [
        sp.Matrix(np.hstack([found[graph.outputs[f"d{kind}{n}"]] for kind in "bW"]))
        for n in range(1, len(net.sizes))
    ]


@for_each(HEADS)
@claim("recurrence/{}", evidence="symbolic", cases=SHAPES)
def recurrence(head: Mapping[str, Any], sizes: tuple[int, ...], m: int) -> Iterator[Relation]:
    """With a {} head and any differentiable rho, the graph's reverse pass equals the derivative of
    the fully expanded J in every weight, on shapes of up to three hidden layers."""
    net = Expanded(sizes, m, **head)
    for found, right in zip(by_the_reverse_pass(net), net.gradient, strict=True):
        named = name_units(found, right)
        yield from map(Equal, *named)
