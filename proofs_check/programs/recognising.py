"""Tells whether a traced forward pass is a plain dense network, and which."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from derivations.graph.nodes import Contract, Map, Node, in_order
from numeric.case import Array
from proofs_check.programs.activations import name_of
from proofs_check.programs.losses import ABSOLUTE, BINARY, CATEGORICAL, SQUARED, Goal
from proofs_check.programs.program import Program, Values, evaluated
from proofs_check.programs.structure import ADD, MOVES, ancestors, carried, size, unmoved

LOSS_NAMES = {
    SQUARED: "squared",
    BINARY: "cross-entropy",
    CATEGORICAL: "cross-entropy",
    ABSOLUTE: "absolute",
}


@dataclass(frozen=True)
class Dense:
    activations: tuple[str, ...]  # of each layer, the output's last
    loss: str
    biases: tuple[str, ...]

    def __str__(self) -> str:
        biases = "" if self.biases else " without separate biases"
        return f"a dense network{biases}: {' -> '.join(self.activations)}, {self.loss}"

    def departures(self, stated: Mapping[str, object]) -> list[str]:
        """From the activations and the loss that the user has stated."""
        hidden, each = self.activations[:-1], isinstance(stated.get("hidden"), tuple | list)
        found = {
            "hidden": {",".join(hidden)} if each else set(hidden),
            "output": {self.activations[-1]},
            "loss": {LOSS_NAMES[self.loss]},
        }
        said = {k: ",".join(x) if isinstance(x, tuple | list) else x for k, x in stated.items()}
        words = [
            f"--{field} is {said[field]}, but the code has {' and '.join(sorted(names))}"
            for field, names in found.items()
            if field in stated and names - {said[field]}
        ]
        if self.biases and stated.get("bias") is False:
            words.append(f"--no-bias is given, but the code has the bias `{self.biases[0]}`")
        return words


def dense_network(program: Program, goal: Goal, case: Values) -> Dense | None:
    """Each layer's output must be a standard activation of its product plus its bias."""
    if len(goal.outputs) != 1 or not goal.kind:
        return None
    nodes = in_order(goal.outputs)
    products = [node for node in nodes if isinstance(node.op, Contract) and node.varies]
    fed = [[x for x in node.operands if unmoved(x) not in program.names] for node in products]
    if not products or any(len(each) != 1 for each in fed) or fed[0][0].varies:
        return None
    if _is_activated(unmoved(fed[0][0]), case):
        return None
    names = []
    biases: list[str] = []
    for z, (a,) in zip(products, [*fed[1:], goal.outputs], strict=True):
        for node in nodes:
            sources = set(map(_source, node.operands))
            if node.op == ADD and z in sources and (bias := sources & program.names.keys()):
                z, biases = node, [*biases, program.names[bias.pop()]]
                break
        while size(a) != size(z) and isinstance(a.op, MOVES):  # past a column of ones
            a = next(each for each in a.operands if each.varies)
        values = evaluated([z, unmoved(a)], case)
        names.append(_activation(values[z], values[unmoved(a)]))
    found = tuple(filter(None, names))
    return Dense(found, goal.kind, tuple(biases)) if len(found) == len(names) else None


def _is_activated(data: Node, case: Values) -> bool:
    """Whether the data go through an activation before the first layer."""
    if not isinstance(data.op, Map):
        return False
    values = evaluated([data, *data.operands], case)
    return any(name_of(values[x], values[data]) not in (None, "identity") for x in data.operands)


def _source(node: Node) -> Node:
    while isinstance(node.op, MOVES) and len(carried(node)) == 1:
        node = node.operands[0]
    return node


def _activation(z: Array, a: Array) -> str | None:
    if name := name_of(z, a):
        return name
    rows = (softmax(z, axis).ravel() for axis in range(z.ndim))
    return "softmax" if z.size == a.size and any(np.allclose(a.ravel(), x) for x in rows) else None


def penalised(program: Program, goal: Goal) -> set[str]:
    """The parameters of which the goal has a function of their own, such as a square."""
    found = set()
    for node in ancestors([goal.node]):
        if isinstance(node.op, Map) and node.varies and not carried(node):
            sources = {_source(each) for each in node.operands if each.varies}
            if len(sources) == 1 and (name := program.names.get(sources.pop())):
                found.add(name)
    return found
