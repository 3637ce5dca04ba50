"""Chooses the losses that a network's gradient is held to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from derivations.graph.nodes import Contract, Map, Node, in_order
from numeric.case import Array
from proofs_check.programs.fitting import Claim, misfit, stacked, true_gradients
from proofs_check.programs.losses import (
    ABSOLUTE,
    Goal,
    Meeting,
    meetings,
    own_goals,
    standard_goals,
)
from proofs_check.programs.program import Program, Values
from proofs_check.programs.structure import MULTIPLY, ancestors, descendants, unmoved

_NEAR = 1e-3  # what an epsilon in a logarithm can leave between two forms of one loss


@dataclass(frozen=True)
class Candidate:
    goal: Goal
    near: int  # how many of the code's gradients are close to a multiple of its gradient
    binding: bool  # it is the code's own loss, and no mere figure to print


def candidates(
    program: Program,
    variants: Sequence[Sequence[Claim]],
    groups: Sequence[Sequence[Meeting]],
    cases: Sequence[Values],
    new: Collection[Node],
) -> list[Candidate]:
    """The nearest first. `variants` are ways to read the gradients off the code.

    `new` are the values that a step gives the parameters and the optimiser's state.
    """
    inputs = [program.inputs[claim.name] for claim in variants[0]]
    results = [claim.node for claim in variants[0]]
    given = stacked(inputs, cases)
    claimed = [stacked([claim.node for claim in claims], cases) for claims in variants]
    errors = descendants((m.node for g in groups[:1] for m in g), program.operations)
    backward = {node for node in errors & ancestors(results) if isinstance(node.op, Contract)}

    def misfits(got: Sequence[Array], right: Sequence[Array]) -> list[float]:
        return list(map(misfit, got, right, given))

    standard = {g: true_gradients(g.node, inputs, cases) for g in standard_goals(program, groups)}
    gradients: dict[Goal, list[Array]] = {}
    needed = ancestors(results)
    # A loss may compare the output with its target, though the backward pass does not.
    apart = [g for g in meetings(program, program.operations) if g[0].node not in needed]
    apart = [g for g in apart if unmoved(g[0].output) in needed]
    rivals = {g: true_gradients(g.node, inputs, cases) for g in standard_goals(program, apart)}
    for goal in own_goals(program, inputs, [*results, *new]):
        behind = ancestors([goal.node])
        if behind.isdisjoint(backward) and behind.isdisjoint(program.gaps):
            true = true_gradients(goal.node, inputs, cases)
            twins = (
                g for g, other in (standard | rivals).items() if max(misfits(true, other)) < _NEAR
            )
            if any(x.any() for x in true):
                twin = next(twins, goal)
                gradients[replace(goal, kind=twin.kind, outputs=twin.outputs)] = true
    order = {node: k for k, node in enumerate(program.operations)}
    read = in_order(m.output for group in groups for m in group)
    last_use = {x: order.get(node, 0) for node in read for x in node.operands}
    depths, found = [-last_use.get(node, 0) for node in inputs], []
    takes_signs = any(isinstance(n.op, Map) and n.op.expr.is_Piecewise for n in errors & needed)
    standard = {g: true for g, true in standard.items() if takes_signs or g.kind != ABSOLUTE}
    for goal, true in (gradients | standard).items():
        if any(np.isfinite(x).all() for x in true):
            each = min((misfits(got, true) for got in claimed), key=sum)
            binding = goal.own and goal.kind != ABSOLUTE and _is_a_loss(goal, results)
            near = [depth for x, depth in zip(each, depths, strict=True) if x < _NEAR]
            # A fault spoils the gradients that are worked out after it, and seldom the first ones.
            rank = -len(near), min(near, default=0), max(float(np.mean(each)), _NEAR), not goal.own
            found.append((rank, Candidate(goal, len(near), binding)))
    return [candidate for _, candidate in sorted(found, key=lambda pair: pair[0])]


def _is_a_loss(goal: Goal, results: Sequence[Node]) -> bool:
    """Whether it is a standard loss, or at least takes a logarithm, power or square itself."""

    def is_curved(node: Node) -> bool:
        expr = node.op.expr if isinstance(node.op, Map) and node.varies else sp.S.Zero
        squares = node.op == MULTIPLY and node.operands[0] is node.operands[1]
        return bool(squares or expr.has(sp.log, sp.exp) or (expr.is_Pow and expr.exp == 2))

    return bool(goal.kind) or any(map(is_curved, ancestors([goal.node]) - ancestors(results)))
