"""Costs and deltas of the output layer, with the allowance for evaluating them the textbook way."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from numeric.case import Array
from numeric.objective import Objective
from numeric.rounding.functions import load, slope_slack
from numeric.rounding.tracked import Allowance, Context, Tracked


@dataclass(frozen=True)
class Head:
    costs: Tracked
    deltas: Tracked
    cost_sizes: Array  # the magnitudes that a sum of the costs may pass through


def head(f: SimpleNamespace, textbook: str, z: Tracked, y: Tracked, objective: Objective) -> Head:
    """`f` holds the stable formulas, and `textbook` is the source of the unfused ones."""
    context = z.context
    costs, deltas, _ = _evaluate(f, z, y, objective.softmax)
    squashed = objective.softmax or objective.output == "sigmoid"
    if not squashed and objective.output != "identity":
        output = f.output(z)
        slack = slope_slack(output, f.output_slope(z))
        deltas = deltas.widened(np.fmax(slack * f.distance_slope(output, y).size, 0))
    if context.allowance == Allowance.STABLE or objective.loss in ("squared", "absolute"):
        return Head(costs, deltas, costs.size)

    # The logit's own error has gone through the stable form, which does not magnify it. What
    # the textbook form adds is found apart, from an exact logit.
    local = replace(context, allowance=Allowance.TEXTBOOK if squashed else context.allowance)
    exact_z = Tracked(z.value, np.zeros_like(z.value), local)
    labels = Tracked(y.value, y.error, local)
    plain_costs, plain_deltas, h = _evaluate(
        load(textbook, local), exact_z, labels, objective.softmax
    )
    cost_extra, delta_extra = (np.fmin(part.error, np.inf) for part in (plain_costs, plain_deltas))
    if not squashed:
        return Head(costs.widened(cost_extra), deltas.widened(delta_extra), costs.size)

    edge = np.sqrt(context.u)
    saturated = lost = (np.minimum(h, 1 - h) < edge) & (len(h) > 1 or not objective.softmax)
    if objective.softmax:  # one lost output spoils the deltas of its whole sample
        saturated = lost.any(axis=0)
    if context.allowance == Allowance.TEXTBOOK:
        # Past saturation the allowance stays at what it was on the edge. Where the textbook form
        # breaks down altogether, a finite answer came another way, and has only h's own error.
        def capped(extra: Array) -> Array:
            cap = _EDGE_ERROR * np.where(np.isinf(extra), context.u, edge)
            return np.where(saturated, np.minimum(extra, cap), extra)

        cost_extra, delta_extra = capped(cost_extra), capped(delta_extra)
    else:
        # A unit that is confidently right has next to no cost to lose. One that is confidently
        # wrong may lose all of its cost and its delta, but neither can change sign.
        wrong = lost & (costs.size > _EDGE_ERROR * edge)
        costs = _clipped(costs, wrong, cost_extra)
        cost_extra = np.where(saturated, _EDGE_ERROR * edge, cost_extra)
        pull = deltas.size
        if objective.softmax:
            pull = pull.sum(axis=0)
            if objective.loss == "cross-entropy":
                pull = np.minimum(pull, np.maximum(h, y.size))
        delta_extra = np.where(saturated, pull + _EDGE_ERROR * edge, delta_extra)
    # softplus(z) - y*z and logsumexp(z) - y*z cancel terms as large as the logit.
    sizes = costs.size + 2 * z.size * y.size
    return Head(
        costs.widened(cost_extra + 2 * context.u * sizes), deltas.widened(delta_extra), sizes
    )


# On the edge of saturation 1 - h has lost half of its digits: this many sqrt(u), relatively.
_EDGE_ERROR = 32


def _clipped(costs: Tracked, wrong: NDArray[np.bool_], rounding: Array) -> Tracked:
    """Let the `wrong` costs be anything from 0 to their value plus the textbook's `rounding`."""
    endless = wrong & np.isinf(rounding) & (costs.value > 0)
    costs.context.open_ended |= bool(endless.any())
    value = np.where(wrong, costs.value / 2, costs.value)
    extra = np.where(wrong, abs(value) + np.where(endless, 0, rounding), 0)
    return Tracked(value, costs.error + extra, costs.context)


def _evaluate(
    f: SimpleNamespace, z: Tracked, y: Tracked, softmax: bool
) -> tuple[Tracked, Tracked, Array]:
    """Costs, deltas and the outputs' values."""
    shape, context = z.value.shape, z.context
    if not softmax:
        return f.cost(z, y).spread(shape), f.delta(z, y).spread(shape), f.output(z).value
    context.watch(np.exp(z.size) * len(z.value))  # code that does not shift its logits
    # Softmax ignores a shift, so the shift itself need not be right.
    z = z - Tracked(z.value.max(axis=0), np.zeros(()), context)
    e = f.term(z)
    S = _column_sums(e, context)
    L, h = f.normaliser(S), f.share(e, S)
    if h.value.min() < np.sqrt(context.u) or (len(z.value) > 1 and (h.value <= h.error).any()):
        context.saturated = True
    P = _column_sums(f.pull(z, h, L, y).spread(shape), context)
    # Labels that sum to 1 only up to rounding may be taken to sum to 1 exactly.
    if context.allowance >= Allowance.TEXTBOOK:
        P = P.widened(np.minimum(abs(y.value.sum(axis=0) - 1), len(z.value) * context.u))
    return f.cost(z, h, L, y).spread(shape), f.delta(z, h, L, P, y).spread(shape), h.value


def _column_sums(x: Tracked, context: Context) -> Tracked:
    passed = x.error.sum(axis=0)
    error = passed + (x.size.sum(axis=0) + passed) * context.precision.gamma(len(x.value) - 1)
    return Tracked(x.value.sum(axis=0), error, context)
