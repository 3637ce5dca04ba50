"""A network's loss and its derivatives, enclosed by Arb from the forward graph alone."""

from collections.abc import Sequence

import numpy as np
from flint import arb

from derivations.graph import dense
from numeric.arb_precision import working_precision
from numeric.case import Array, Case
from numeric.enclosure.intervals import Interval, ball_interval
from numeric.graph.balls import dual_at
from numeric.graph.dense import definition_of, inputs_of
from numeric.objective import Objective

# In bits. Telling sigmoid(z) from 1 takes 1.44 z of them, so the last reaches logits of 22,000.
PRECISIONS = (128, 512, 2048, 8192, 32768)
# Enough for a logit of 800, and to show a sum that cancels to be below the smallest float64.
AMPLE_PRECISION = 2048
# Units times samples times bits. Beyond it, a large network stops at the ample precision.
WORK_LIMIT = 2**26
TIGHT_BITS = 60
NEGLIGIBLE = arb(2) ** -1080


def enclose(
    case: Case, objective: Objective, direction: Sequence[Array] = ()
) -> tuple[Interval[float], Interval[float]]:
    """Intervals for J and its derivative along `direction`, which is shaped like the weights.

    They are about one float64 wide. At a kink the second spans the one-sided slopes. Where the
    objective is undefined, or beyond the highest precision, they are (-inf, inf).
    """
    graph = dense.objective(definition_of(objective, len(case.thetas)))
    arrays, sizes = inputs_of(case.thetas, case.X)
    arrays |= {"Y": case.Y.T, "lam": np.array(case.lam)}
    moves = inputs_of(direction, np.zeros_like(case.X))[0]
    earlier: Sequence[arb] = ()
    for bits in PRECISIONS:
        if bits > AMPLE_PRECISION and bits * case.m * sum(case.sizes[1:]) > WORK_LIMIT:
            break
        with working_precision(bits):
            balls = dual_at(graph, arrays, sizes, "J", (), moves)
        if all(map(_is_tight, balls)):
            break
        if bits >= AMPLE_PRECISION and all(map(_has_settled, balls, earlier)):
            break
        earlier = balls
    with working_precision(AMPLE_PRECISION):
        return ball_interval(balls.value), ball_interval(balls.slope + 0 * balls.value)


def enclose_entry(
    case: Case, objective: Objective, layer: int | None, entry: tuple[int, ...] | None
) -> Interval[float]:
    """One entry of a layer's gradient, or with no layer the loss."""
    if layer is None:
        return enclose(case, objective)[0]
    unit = [np.zeros_like(theta) for theta in case.thetas]
    unit[layer][entry] = 1
    return enclose(case, objective, unit)[1]


def _is_tight(ball: arb) -> bool:
    return bool(
        ball.is_finite() and (ball.rel_accuracy_bits() >= TIGHT_BITS or ball.rad() < NEGLIGIBLE)
    )


def _has_settled(ball: arb, earlier: arb) -> bool:
    """More bits will not help: the width that a kink gives does not fall with the precision."""
    return _is_tight(ball) or bool(ball.is_finite() and 2 * ball.rad() > earlier.rad())
