"""Asks Arb about an accusation, from the forward graph alone."""

import math
from dataclasses import replace

import numpy as np
from flint import arb

from derivations.graph.nodes import Max
from numeric.graph.balls import TooMuchWork, output_ball, slope_ball
from proofs_check.conformance.records import Mismatch
from proofs_check.operations.judging import Judgement
from proofs_check.operations.records import grad, grad2, upstream


def _truth(judgement: Judgement, mismatch: Mismatch) -> arb:
    case, graph, entry = judgement.case, judgement.graph, mismatch.entry or ()
    given = graph, case.inputs, case.sizes
    if mismatch.tensor in graph.outputs:
        return output_ball(*given, mismatch.tensor, entry)
    unit = np.zeros(judgement.parts[mismatch.tensor].right.shape)
    unit[entry] = 1
    weights = {name: case.upstream[name] for name in graph.outputs}
    names = judgement.standard.gradients
    for name in names:
        if mismatch.tensor == grad(name):
            return slope_ball(*given, weights, {name: unit})
    second = {name: case.upstream[grad(name)] for name in names}
    for name in names:
        if mismatch.tensor == grad2(name):
            return slope_ball(*given, weights, {name: unit}, second)
    (output,) = (name for name in graph.outputs if mismatch.tensor == grad2(upstream(name)))
    return slope_ball(*given, {output: unit}, second)


def confirmed(judgement: Judgement, mismatch: Mismatch) -> bool | None:
    """Whether Arb sides with the reference against the answer. None if that is too much work."""
    try:
        truth = _truth(judgement, mismatch)
    except TooMuchWork:
        return None
    if not truth.is_finite():
        return False
    if not math.isfinite(mismatch.got):
        return True
    if not judgement.kink:
        return bool(abs(truth - mismatch.got) > mismatch.bound)
    # There the bound is mostly the jump in slope, which the ball spans too.
    return bool(abs(truth - mismatch.got) > 0 and not abs(truth - mismatch.right) > mismatch.bound)


def miscounted_ties(judgement: Judgement) -> Mismatch | None:
    """A gradient whose entries are each possible at a tie, but do not add up.

    Moving all of one input together keeps its ties, so that the derivative along it is exact.
    """
    case, graph = judgement.case, judgement.graph
    if not judgement.kink or not any(isinstance(node.op, Max) for node in graph.nodes):
        return None
    even = judgement.under(replace(judgement.standard.but(even_ties=True, lenient=True), order=1))
    weights = {name: case.upstream[name] for name in graph.outputs}
    for name in judgement.standard.gradients:
        part = even.parts[grad(name)]
        got, right, bound = (float(x.sum()) for x in (part.got, part.right, part.bound))
        if abs(got - right) > bound:
            direction = {name: np.ones(part.right.shape)}
            try:
                truth = slope_ball(graph, case.inputs, case.sizes, weights, direction)
            except TooMuchWork:
                continue
            if abs(truth - got) > bound:
                return Mismatch(f"sum({grad(name)})", None, None, got, right, bound)
    return None
