"""Tells whether a traced forward pass is a plain dense network, and which."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from derivations.graph.nodes import Contract, Map, Node
from numeric.case import Array
from proofs_check.programs.activations import name_of
from proofs_check.programs.losses import ABSOLUTE, BINARY, CATEGORICAL, SQUARED, Goal
from proofs_check.programs.program import Program, Values, evaluated
from proofs_check.programs.structure import ADD, MOVES, ancestors, carried, ordered, size, unmoved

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
        found = {
            "hidden": set(self.activations[:-1]),
            "output": {self.activations[-1]},
            "loss": {LOSS_NAMES[self.loss]},
        }
        return [
            f"--{field} is {stated[field]}, but the code has {' and '.join(sorted(names))}"
            for field, names in found.items()
            if field in stated and names - {stated[field]}
        ]


def dense_network(program: Program, goal: Goal, case: Values) -> Dense | None:
    """Each layer's output must be a standard activation of its product plus its bias."""
    if len(goal.outputs) != 1 or not goal.kind:
        return None
    nodes = ordered(goal.outputs)
    products = [node for node in nodes if isinstance(node.op, Contract) and node.varies]
    fed = [[x for x in node.operands if unmoved(x) not in program.names] for node in products]
    if not products or any(len(each) != 1 for each in fed) or fed[0][0].varies:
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
