"""A network's loss and gradient, enclosed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import sympy as sp
from flint import arb, arb_mat

from derivations import expressions, network
from derivations.symbols import K, h, lam, m, t, w, y
from numeric.arb_precision import working_precision
from numeric.case import Array, Case
from numeric.enclosure.balls import ONE, UNKNOWN, ZERO, ball_function
from numeric.enclosure.intervals import Interval, ball_interval, matrix_interval
from numeric.objective import Objective

# In bits. Telling sigmoid(z) from 1 takes 1.44 z of them, so the last reaches logits of 22,000.
PRECISIONS = (128, 512, 2048, 8192, 32768)
# Enough for a logit of 800, and to show a sum that cancels to be below the smallest float64.
AMPLE_PRECISION = 2048
# Units times samples times bits. Beyond it, a large network stops at the ample precision.
WORK_LIMIT = 2**26
TIGHT_BITS = 60
NEGLIGIBLE = arb(2) ** -1080


@dataclass(frozen=True)
class Enclosure:
    loss: Interval[float]
    grads: list[Interval[Array]]


def enclose(case: Case, objective: Objective) -> Enclosure:
    """Intervals that are certain to hold J and its gradient, about one float64 wide.

    At a kink they span the one-sided slopes. Where the objective is undefined, or beyond the
    highest precision, they are (-inf, inf).
    """
    units = case.m * sum(case.sizes[1:])
    earlier: list[arb] = []
    for bits in PRECISIONS:
        if bits > AMPLE_PRECISION and bits * units > WORK_LIMIT:
            break
        with working_precision(bits):
            loss, grads = _loss_and_grad(case, objective)
        balls = [loss, *(ball for grad in grads for ball in grad.entries())]
        if all(map(_is_tight, balls)):
            break
        if bits >= AMPLE_PRECISION and all(map(_has_settled, balls, earlier)):
            break
        earlier = balls
    with working_precision(AMPLE_PRECISION):
        return Enclosure(ball_interval(loss), [matrix_interval(grad) for grad in grads])


def _is_tight(ball: arb) -> bool:
    return bool(
        ball.is_finite() and (ball.rel_accuracy_bits() >= TIGHT_BITS or ball.rad() < NEGLIGIBLE)
    )


def _has_settled(ball: arb, earlier: arb) -> bool:
    """More bits will not help: the width that a kink gives does not fall with the precision."""
    return _is_tight(ball) or bool(ball.is_finite() and 2 * ball.rad() > earlier.rad())


def _loss_and_grad(case: Case, objective: Objective) -> tuple[arb, list[arb_mat]]:
    """One pass at the current precision. Rows are samples."""
    thetas = [arb_mat(theta.tolist()) for theta in case.thetas]
    inputs = [_with_ones(arb_mat(case.X.tolist()))]
    slopes = []
    for theta in thetas[:-1]:
        values, slope = _activate(objective.hidden, inputs[-1] * theta.transpose())
        inputs.append(_with_ones(values))
        slopes.append(slope)
    total, delta = _head(objective, inputs[-1] * thetas[-1].transpose(), case.Y)

    weight = _constant(network.REDUCTIONS[objective.reduction], case)
    factor = _constant(expressions.penalty_factor(objective.penalty), case)
    loss = weight * total
    grads: list[arb_mat] = []
    for theta in reversed(thetas):
        penalty, penalty_grad = _penalty(theta, objective.penalize_bias)
        loss += factor * penalty
        grads.insert(0, delta.transpose() * inputs.pop() * weight + penalty_grad * factor)
        if slopes:
            delta = _times(arb_mat([row[1:] for row in (delta * theta).tolist()]), slopes.pop())
    if not loss.is_finite():
        return UNKNOWN, [grad * UNKNOWN for grad in grads]
    return loss, grads


def _constant(formula: sp.Expr, case: Case) -> arb:
    point = (arb(float(case.lam)), arb(case.m), arb(case.sizes[-1]))
    return ball_function(formula, lam, m, K)(*point).value


def _with_ones(matrix: arb_mat) -> arb_mat:
    return arb_mat([[ONE, *row] for row in matrix.tolist()])


def _like(matrix: arb_mat, entries: Sequence[arb]) -> arb_mat:
    return arb_mat(matrix.nrows(), matrix.ncols(), entries)


def _times(left: arb_mat, right: arb_mat) -> arb_mat:
    return _like(left, [a * b for a, b in zip(left.entries(), right.entries(), strict=True)])


def _activate(activation: str, logits: arb_mat) -> tuple[arb_mat, arb_mat]:
    rho = ball_function(expressions.activation(activation), t)
    values, slopes = zip(*map(rho, logits.entries()), strict=True)
    return _like(logits, values), _like(logits, slopes)


def _head(objective: Objective, logits: arb_mat, labels: Array) -> tuple[arb, arb_mat]:
    """The sum of all costs, and its derivative in each logit."""
    cost = ball_function(expressions.distance(objective.loss, objective.softmax), h, y)

    def total_and_slopes(outputs: arb_mat) -> tuple[arb, arb_mat]:
        targets = map(arb, labels.ravel().tolist())
        values, slopes = zip(*map(cost, outputs.entries(), targets), strict=True)
        return sum(values, ZERO), _like(outputs, slopes)

    if objective.softmax:
        outputs = arb_mat([_softmax(row) for row in logits.tolist()])
        total, upstream = total_and_slopes(outputs)
        return total, arb_mat(list(map(_through_softmax, outputs.tolist(), upstream.tolist())))
    outputs, slopes = _activate(objective.output, logits)
    total, upstream = total_and_slopes(outputs)
    return total, _times(upstream, slopes)


def _softmax(logits: list[arb]) -> list[arb]:
    terms = [logit.exp() for logit in logits]
    total = sum(terms, ZERO)
    return [term / total for term in terms]


def _through_softmax(outputs: list[arb], upstream: list[arb]) -> list[arb]:
    """`upstream` times the Jacobian diag(h) - h h^T.

    Each entry of `upstream` is used once per result, since a wide ball does not cancel itself.
    """
    pulls = [output * slope for output, slope in zip(outputs, upstream, strict=True)]
    before = list(accumulate(pulls, initial=ZERO))
    after = list(accumulate(reversed(pulls), initial=ZERO))[::-1]
    return [
        pulls[k] * (1 - output) - output * (before[k] + after[k + 1])
        for k, output in enumerate(outputs)
    ]


def _penalty(theta: arb_mat, with_biases: bool) -> tuple[arb, arb_mat]:
    share = ball_function(network.PENALTY, w)
    shares = [
        share(weight) if column or with_biases else (ZERO, ZERO)
        for row in theta.tolist()
        for column, weight in enumerate(row)
    ]
    values, slopes = zip(*shares, strict=True)
    return sum(values, ZERO), _like(theta, slopes)
