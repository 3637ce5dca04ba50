"""The epsilons, clippings and rounded constants that keep right code from being exact."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from derivations.graph import build
from derivations.graph.nodes import Constant, Node, in_order
from proofs_check.programs.program import Program, evaluated
from proofs_check.programs.recording import Place
from proofs_check.programs.structure import ADD, CLIPS, SUBTRACT, ancestors, size

_EPSILON = 1e-3  # the largest in common use, that of Keras's batch normalisation
_UNSEEN = 1e-6  # what an epsilon outside the trace, as in `1 - y + 1e-8`, can do to a gradient
_ROUNDED = range(4, 15)  # the digits of a constant such as 0.7979. A shorter one is meant exactly.


def without_safeguards(
    program: Program, goal: Node, results: Sequence[Node]
) -> tuple[Program, dict[Node, Node], list[Place]]:
    """With each epsilon 0, and no clipping of the backward pass. Also gives where those were."""
    forward, needed = ancestors([goal]), ancestors([goal, *results])
    places: list[Place] = []

    def change(old: Node, new: Node) -> Node:
        if old not in needed or not old.varies or old.op not in (ADD, SUBTRACT, *CLIPS):
            return new
        for kept, other in ((0, 1), (1, 0)):
            if old.operands[other].varies or size(old.operands[other]) > 1:
                continue
            number = abs(evaluated([old.operands[other]], {})[old.operands[other]].item())
            tiny = 0 < number <= _EPSILON
            clips = 0 < abs(number - 1) <= _EPSILON or (number and old not in forward)
            if (tiny and (old.op != SUBTRACT or not kept)) or (old.op in CLIPS and clips):
                places.extend(filter(None, [program.places.get(old)]))
                return build.broadcast(new.operands[kept], new.shape)
        return new

    return *program.changed(change, [goal, *results]), places


def allowance(nodes: Sequence[Node]) -> float:
    """The relative difference that rounded constants behind these nodes could explain."""
    constants = (n.op.value for n in in_order(nodes) if isinstance(n.op, Constant) and not n.shape)
    digits = [_digits(float(value)) for value in constants if np.isfinite(value) and value % 1]
    return max([_UNSEEN, *(10.0 ** (1 - n) for n in digits if n in _ROUNDED)])


def _digits(number: float) -> int:
    return len(Decimal(repr(number)).normalize().as_tuple().digits)
