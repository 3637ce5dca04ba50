"""The arithmetic of float64 arrays, with no bounds."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from derivations.graph.nodes import Axes, Graph, Map, Node, Stop
from derivations.graph.sizes import Sizes
from numeric.case import Array
from numeric.graph.interpreter import Linear, Product, run
from numeric.graph.scalars import evaluated

RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


class Plain:
    add, both, either = np.add, np.logical_and, np.logical_or
    select = staticmethod(np.where)

    def given(self, name: str, array: Array) -> Array:
        return np.asarray(array, np.float64)

    def constant(self, array: Array) -> Array:
        return array

    def plain(self, x: Array) -> Array:
        return x

    def map(self, op: Map, operands: Sequence[Array], shape: tuple[int, ...]) -> Array:
        result = np.asarray(evaluated(op.expr, operands, self))
        return result if result.shape == shape else np.broadcast_to(result, shape)

    def moved(self, move: Linear, *operands: Array) -> Array:
        return move(*operands)

    def summed(self, add: Linear, x: Array, *, scattered: bool) -> Array:
        return add(x)

    def contracted(self, multiply: Product, a: Array, b: Array) -> Array:
        return multiply(a, b)

    def largest(self, node: Node, axes: Axes, x: Array) -> Array:
        return np.asarray(x.max(axes, keepdims=True))

    def winner(self, axes: Axes, x: Array) -> Array:
        wins = x == x.max(axes, keepdims=True)
        return np.asarray(wins / wins.sum(axes, keepdims=True))

    def stopped(self, op: Stop, x: Array) -> Array:
        return x

    def number(self, value: float) -> Array:
        return np.array(value)

    def product(self, *factors: Array) -> Array:
        return reduce(np.multiply, sorted(factors, key=np.size))

    def power(self, exponent: float, x: Array) -> Array:
        return x**exponent

    def compare(self, relation: str, a: Array, b: Array) -> Any:
        return RELATIONS[relation](a, b)

    def function(self, name: str, *arguments: Array) -> Any:
        if name == "softplus":
            return np.logaddexp(0, *arguments)
        if name == "sigmoid":  # SciPy has it too, but takes a tenth of a second to import
            tail = np.exp(-abs(arguments[0]))
            return np.where(arguments[0] < 0, tail, 1) / (1 + tail)
        if hasattr(np, name):
            return getattr(np, name)(*arguments)
        from scipy import special

        return getattr(special, name)(*arguments)


def values(graph: Graph, arrays: Mapping[str, Array], sizes: Sizes) -> dict[str, Array]:
    """The graph's outputs, by name."""
    found = run(graph, Plain(), arrays, sizes)
    return {name: found[node] for name, node in graph.outputs.items()}


def value_of(node: Node, graph: Graph, arrays: Mapping[str, Array], sizes: Sizes) -> Array:
    """Any one node of the graph."""
    return values(Graph(graph.inputs, {"": node}), arrays, sizes)[""]
