"""Other values at which to evaluate a trace, so that zero biases and tiny weights hide nothing."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import sympy as sp

from derivations.graph.nodes import Map, Node, in_order
from numeric.case import Array
from proofs_check.programs.program import Program, Values, evaluated

# Fresh weights are drawn at these sizes in turn, until no unit saturates on the program's data.
_FRESH = (1.0, 1.0, 0.1, 0.01, 0.001)
# A trace holds only where its branches go the same way, so the last draws stay near its own values.
_NEAR = (0.1, 0.01, 1e-3, 1e-5)
_SATURATED = 15.0  # beyond this argument, 1 - sigmoid keeps under ten digits
_WIDER = 4
_DATA_SPREAD = 0.04  # relative, so that a probability stays one


def drawn(
    program: Program,
    wanted: Sequence[Node],
    count: int,
    rng: np.random.Generator,
    data: Collection[Node] = (),
    held: Values | None = None,
    wide: Collection[Node] = (),
) -> list[Values]:
    """Up to `count` cases where the nodes are finite, those that keep the branches first.

    Inputs among `data` stay near their recorded values, and those in `held` are as given there.
    One more case has larger values for the inputs that are `wide`.
    """
    growing = [node for node in in_order(wanted) if _can_saturate(node)]
    arguments = [each for node in growing for each in node.operands if each.varies]

    def draw(node: Node, scale: float, *, fresh: bool) -> Array:
        old, noise = program.recorded[node], rng.uniform(-1, 1, node.shape)
        if node in data:
            return np.asarray(old * (1 + _DATA_SPREAD * min(scale, 1) * noise))
        if fresh:
            spread = min(1.0, 2 / np.sqrt(max(node.shape, default=1)))
            return np.asarray(distinct_numbers(rng, node.shape, spread) * scale)
        return np.asarray(old + scale * noise * (np.sqrt(np.mean(old**2)) or 1))

    def flaws(case: Values) -> tuple[bool, ...]:
        found = evaluated([*wanted, *arguments, *program.guards], case)
        return (
            not all(np.isfinite(found[node]).all() for node in wanted),
            not all((found[guard] > 0.5).all() for guard in program.guards),
            any((abs(found[node]) > _SATURATED).any() for node in arguments),
        )

    rated: list[tuple[tuple[bool, ...], Values]] = []
    for scale, fresh in [*((s, True) for s in _FRESH), *((s, False) for s in (*_NEAR, 0))]:
        while sum(not any(found) for found, _ in rated) < count:
            case = {node: draw(node, scale, fresh=fresh) for node in program.inputs.values()}
            rated.append((flaws(case := case | dict(held or {})), case))
            if any(rated[-1][0]) or not scale:
                break
    rated.sort(key=lambda pair: pair[0])
    cases = [case for found, case in rated[:count] if found[0] == rated[0][0][0]]
    wider = {node: np.asarray(x * _WIDER) if node in wide else x for node, x in cases[0].items()}
    return [*cases, wider] if wide and not any(flaws(wider)) else cases


def distinct_numbers(rng: np.random.Generator, shape: Sequence[int], limit: float = 1.0) -> Array:
    """Short decimals within the limit. None is 0 and no two are equal, so none lies on a kink."""
    count = math.prod(shape)
    unit = 10 ** max(2, math.ceil(math.log10(max(count, 1) / limit)))
    steps = rng.choice(2 * math.ceil(limit * unit), count, replace=False) - math.ceil(limit * unit)
    return np.asarray((steps + (steps >= 0)).reshape(shape) / unit)


def _can_saturate(node: Node) -> bool:
    return isinstance(node.op, Map) and bool(node.op.expr.has(sp.exp, sp.tanh))
