"""The reverse pass gives each built-in layer's true gradient."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp

from derivations.graph.formula import Formula
from derivations.graph.layers import LAYERS
from derivations.graph.lowering import lowered
from derivations.graph.nodes import Axes, Graph, Node, Stop
from derivations.graph.options import Tensor
from derivations.graph.sizes import fitted
from numeric.enclosure.intervals import Interval, ball_interval
from numeric.graph.balls import output_ball, slope_ball
from numeric.graph.interpreter import run, shape_at
from numeric.graph.models import model_for
from numeric.graph.rounding import Enclosure
from numeric.rounding import FLOAT64
from proofs_check.claims.claim import claim, for_each
from proofs_check.claims.library.recurrence import Symbolic, entrywise
from proofs_check.claims.relations import Relation, Within
from proofs_check.operations.judging import Standard
from proofs_check.operations.records import Case, grad

_DIGITS = 30


@dataclass(frozen=True)
class Example:
    inputs: Mapping[str, Any]  # a shape, or a list of whole numbers
    options: Mapping[str, Any] = field(default_factory=dict)


_ROWS = Example({"input": (2, 3)}, {"dim": 0})
_AFFINE = {"weight": (2,), "bias": (2,)}
_WINDOWS = {"stride": 2, "padding": 1}
_SMOOTHED = {"label_smoothing": 0.25, "ignore_index": 1}
_HEADS = {"query": (3, 2), "key": (3, 2), "value": (3, 1)}
_CELL = {"input": (1, 1), "h": (1, 2), "c": (1, 2), "weight_ih": (8, 1), "weight_hh": (8, 2)}
EXAMPLES: dict[str, Sequence[Example]] = {
    "linear": [Example({"input": (2, 3), "weight": (2, 3), "bias": (2,)})],
    "softmax": [_ROWS],
    "log_softmax": [_ROWS],
    "logsumexp": [_ROWS],
    "cross_entropy": [
        Example({"input": (3, 3), "target": [2, 1, 0], "weight": (3,)}, _SMOOTHED),
        Example({"input": (2, 3), "target": (2, 3)}, {"reduction": "none"}),
    ],
    "layer_norm": [Example({"input": (2, 3), "weight": (3,), "bias": (3,)})],
    "rms_norm": [Example({"input": (2, 3), "weight": (3,)}, {"eps": 0.01})],
    "batch_norm": [Example({"input": (3, 2), **_AFFINE})],
    "group_norm": [Example({"input": (1, 2, 3), **_AFFINE}, {"num_groups": 2})],
    "conv2d": [
        Example({"input": (1, 1, 4, 3), "weight": (2, 1, 2, 2)}, {**_WINDOWS, "dilation": (2, 1)}),
        Example({"input": (1, 2, 2, 2), "weight": (2, 1, 1, 2), "bias": (2,)}, {"groups": 2}),
    ],
    "max_pool2d": [Example({"input": (1, 4, 3)}, {"kernel_size": 3, **_WINDOWS})],
    "avg_pool2d": [Example({"input": (1, 4, 3)}, {"kernel_size": 3, **_WINDOWS})],
    "embedding": [Example({"input": [2, 0, 2, 1], "weight": (3, 2)}, {"padding_idx": 1})],
    "attention": [Example(_HEADS, {"is_causal": True})],
    "swiglu": [Example({"gate": (2, 2), "up": (2, 2)})],
    "rope": [Example({"input": (2, 4)}), Example({"input": (2, 4)}, {"interleaved": True})],
    "lstm_cell": [Example(_CELL)],
}


def _derived(name: str, example: Example, seed: int) -> tuple[Graph, Case, list[str], Enclosure]:
    """The forward graph, a case, its real inputs, and what the reverse pass gives there."""
    rng = np.random.default_rng(seed)
    real = [key for key, given in example.inputs.items() if isinstance(given, tuple)]
    inputs = {
        k: rng.normal(size=x) if k in real else np.array(x) for k, x in example.inputs.items()
    }
    tensors = {key: Tensor(x.shape, key in real) for key, x in inputs.items()}
    formula = Formula(LAYERS[name].write(**tensors, **example.options))
    layer = lowered(formula, formula.batch_rank({key: x.ndim for key, x in inputs.items()}))
    graph, sizes = layer.graph, fitted(layer.patterns, {key: x.shape for key, x in inputs.items()})
    upstream = {key: rng.normal(size=shape_at(node, sizes)) for key, node in graph.outputs.items()}
    case, standard = Case(inputs, sizes, upstream), Standard(model_for(FLOAT64, None), tuple(real))
    return graph, case, real, standard.enclosure(standard.derived(graph), case)


@for_each({name: name for name in LAYERS})
@claim("layer/arb/{}", evidence="enclosure", cases=[{"seed": seed} for seed in range(2)])
def against_arb(name: str, seed: int) -> Iterator[Relation]:
    """The output and the derived gradients of {} are within their rounding bounds of Arb's, which
    differentiates the formula in forward mode."""
    for example in EXAMPLES[name]:
        graph, case, real, found = _derived(name, example, seed)
        given = graph, case.inputs, case.sizes
        for tensor in graph.outputs:
            for entry in np.ndindex(found.values[tensor].shape):
                truth = ball_interval(output_ball(*given, tensor, entry))
                yield Within(
                    found.values[tensor][entry], truth, found.bounds[tensor][entry], tensor
                )
        for key in real:
            for entry in np.ndindex(case.inputs[key].shape):
                unit, tensor = np.zeros(case.inputs[key].shape), grad(key)
                unit[entry] = 1
                truth = ball_interval(slope_ball(*given, case.upstream, {key: unit}))
                yield Within(
                    found.values[tensor][entry], truth, found.bounds[tensor][entry], tensor
                )


class _Expanded(Symbolic):
    """Writes each entry out as a SymPy expression in the inputs' entries, near one point."""

    def __init__(self) -> None:
        self.point: dict[sp.Symbol, sp.Float] = {}
        self.symbols: dict[str, Any] = {}

    def given(self, name: str, array: Any) -> Any:
        if array.dtype.kind != "f":
            return self.constant(array)
        self.symbols[name] = sp.symarray(name, array.shape, real=True)
        for entry, symbol in np.ndenumerate(self.symbols[name]):
            self.point[symbol] = sp.Float(array[entry], _DIGITS)
        return self.symbols[name]

    def plain(self, x: Any) -> Any:
        return x.astype(float)

    def at_point(self, x: Any) -> Any:
        return entrywise(lambda entry: sp.S(entry).xreplace(self.point).evalf(_DIGITS), x)

    def largest(self, node: Node, axes: Axes, x: Any) -> Any:
        values = self.at_point(x).astype(float)
        return np.where(values == values.max(axes, keepdims=True), x, 0).sum(axes, keepdims=True)

    def stopped(self, op: Stop, x: Any) -> Any:
        """A shift is differentiated like any other value, which shows that it does cancel."""
        return x if op.cancels else self.at_point(x)


@for_each({name: name for name in LAYERS})
@claim("layer/sympy/{}", evidence="sampled", cases=[{"seed": 2}])
def against_sympy(name: str, seed: int) -> Iterator[Relation]:
    """The derived gradients of {} are within their rounding bounds of what SymPy gets by
    differentiating the formula, written out entry by entry."""
    for example in EXAMPLES[name]:
        graph, case, real, found = _derived(name, example, seed)
        outputs = run(graph, expanded := _Expanded(), case.inputs, case.sizes)
        weighted = (
            outputs[node] * expanded.constant(case.upstream[k]) for k, node in graph.outputs.items()
        )
        total = sp.Add(*(term for array in weighted for term in np.ravel(array)))
        for key in real:
            slopes = expanded.at_point(entrywise(total.diff, expanded.symbols[key])).astype(float)
            tensor, truth = grad(key), Interval(slopes - 1e-25, slopes + 1e-25)
            yield Within(found.values[tensor], truth, found.bounds[tensor], tensor)
