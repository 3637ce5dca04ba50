"""Costs and deltas of the output layer, with the allowance for evaluating them the textbook way."""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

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


@dataclass(frozen=True)
class _Form:
    """One way of evaluating the output layer."""

    costs: Tracked
    deltas: Tracked
    outputs: Array
    terms: Array  # the summed magnitudes of the terms that make up each delta
    overflows: Any = False  # the samples whose softmax breaks down unless its logits are shifted


def head(f: SimpleNamespace, textbook: str, z: Tracked, y: Tracked, objective: Objective) -> Head:
    """`f` holds the stable formulas, and `textbook` is the source of the unfused ones."""
    context, softmax = z.context, objective.softmax
    stable = _evaluate(f, z, y, softmax)
    costs, deltas = stable.costs, stable.deltas
    squashed = softmax or objective.output == "sigmoid"
    if not squashed and objective.output != "identity":
        output = f.output(z)
        slack = slope_slack(output, f.output_slope(z))
        deltas = deltas.widened(np.fmax(slack * f.distance_slope(output, y).size, 0))
    # The stable form of these two losses is the textbook's.
    if context.allowance == Allowance.STABLE or objective.loss in ("squared", "absolute"):
        return Head(costs, deltas, costs.size)

    def textbook_errors(allowance: Allowance, logits: Array = z.value) -> tuple[Array, Array]:
        """From an exact logit. Its own error went through the stable form, unmagnified."""
        local = replace(context, allowance=allowance)
        exact = Tracked(logits, np.zeros_like(logits), local)
        form = _evaluate(load(textbook, local), exact, Tracked(y.value, y.error, local), softmax)
        return np.fmin(form.costs.error, np.inf), np.fmin(form.deltas.error, np.inf)

    if not squashed:
        cost_error, delta_error = textbook_errors(context.allowance)
        return Head(costs.widened(cost_error), deltas.widened(delta_error), costs.size)

    h, edge = stable.outputs, np.sqrt(context.u)
    limit = _limit(h, context, softmax)
    saturated = (h < limit).any(axis=0) if softmax else np.minimum(h, 1 - h) < limit

    def capped(error: Array) -> Array:
        """Past saturation the allowance stays at what it was on the edge.

        Where the textbook form breaks down altogether, a finite answer came another way, and has
        only the output's own error.
        """
        cap = _EDGE_ERROR * np.where(np.isinf(error), context.u, edge)
        return np.where(saturated, np.minimum(error, cap), error)

    # softplus(z) - y*z and logsumexp(z) - y*z cancel terms as large as the logit.
    sizes = costs.size + 2 * z.size * y.size
    cost_error, delta_error = textbook_errors(Allowance.TEXTBOOK)
    if context.allowance == Allowance.TEXTBOOK:
        costs, deltas = costs.widened(capped(cost_error)), deltas.widened(capped(delta_error))
    else:
        cost_reach, delta_reach = textbook_errors(Allowance.SATURATED, _tamed(z.value, softmax))
        clipped = f.distance(context.exact(np.clip(h, 2 * limit, 1 - 2 * limit)), y).value
        cost_error = np.where(stable.overflows, np.inf, cost_error)
        costs = _lost_costs(costs, cost_reach, clipped, cost_error)
        deltas = _lost_deltas(deltas, delta_reach, stable.terms, delta_error)
    return Head(costs.widened(2 * context.u * sizes), deltas, sizes)


# On the edge of saturation 1 - h has lost half of its digits: this many sqrt(u), relatively.
_EDGE_ERROR = 32
_TAME = 30


def _limit(h: Array, context: Context, softmax: bool) -> float:
    """How near 0 an output is saturated. Many classes make every output small, but none extreme."""
    return float(np.sqrt(context.u)) / (max(len(h) - 1, 1) if softmax else 1)


def _tamed(z: Array, softmax: bool) -> Array:
    """Logits that saturate as `z` does, but whose outputs float64 can still tell from 0 and 1."""
    return np.maximum(z, z.max(axis=0) - _TAME) if softmax else np.clip(z, -_TAME, _TAME)


def _lost_costs(costs: Tracked, reach: Array, clipped: Array, rounding: Array) -> Tracked:
    """Allow for outputs that are clipped, which moves each cost by up to `reach`.

    Where that has no bound, as for an output that is confidently wrong, the cost lies between its
    value and `clipped`, give or take the textbook's `rounding`. Where that has no bound either,
    the output has no digits left, and the cost may be anything from 0 upwards.
    """
    unbounded = np.isinf(reach)
    endless = unbounded & np.isinf(rounding) & (costs.value >= 0)
    costs.context.open_ended |= bool(endless.any())
    half = np.where(unbounded, (np.where(endless, 0, clipped) - costs.value) / 2, 0)
    extra = np.where(unbounded, abs(half) + np.where(endless, 0, rounding), reach)
    return Tracked(costs.value + half, np.fmin(costs.error + extra, np.inf), costs.context)


def _lost_deltas(deltas: Tracked, reach: Array, terms: Array, rounding: Array) -> Tracked:
    """Where `reach` has no bound, each of a delta's `terms` may vanish, but none changes sign.

    The textbook's `rounding` may also make a term larger, by a factor of 2 at most.
    """
    unbounded = np.isinf(reach)
    middle = (1 + np.fmin(rounding / terms, 1)) / 2
    value = np.where(unbounded, deltas.value * middle, deltas.value)
    return Tracked(value, deltas.error + np.where(unbounded, terms * middle, reach), deltas.context)


def _evaluate(f: SimpleNamespace, z: Tracked, y: Tracked, softmax: bool) -> _Form:
    shape, context = z.value.shape, z.context
    if not softmax:
        deltas = f.delta(z, y).spread(shape)
        return _Form(f.cost(z, y).spread(shape), deltas, f.output(z).value, deltas.size)
    unshifted = z
    context.watch(np.exp(z.size) * len(z.value))
    # Softmax ignores a shift, so the shift itself need not be right.
    z = z - Tracked(z.value.max(axis=0), np.zeros(()), context)
    e = f.term(z)
    S = _column_sums(e, context)
    L, h = f.normaliser(S), f.share(e, S)
    limit = _limit(h.value, context, softmax)
    lost = h.value < limit
    if lost.any() or (len(z.value) > 1 and (h.value <= h.error).any()):
        context.saturated = True
    pulls = f.pull(z, h, L, y).spread(shape)
    terms, overflows = _NONE, np.array(False)
    if context.allowance == Allowance.SATURATED:
        terms = h.size * pulls.size.sum(axis=0) + pulls.size
        overflows = _breaks_down(unshifted, lost)
        # Clipping lifts the lost outputs, and the others may be scaled down to make room.
        h = h.widened(lost * limit + lost.any(axis=0) * np.sqrt(context.u) * h.size + overflows)
        pulls = f.pull(z, h, L, y).spread(shape)
    P = _column_sums(pulls, context)
    # Labels that sum to 1 only up to rounding may be taken to sum to 1 exactly.
    if context.allowance >= Allowance.TEXTBOOK:
        P = P.widened(np.minimum(abs(y.value.sum(axis=0) - 1), len(z.value) * context.u))
    costs, deltas = f.cost(z, h, L, y).spread(shape), f.delta(z, h, L, P, y).spread(shape)
    return _Form(costs, deltas, h.value, terms, overflows)


_NONE = np.zeros(())


def _breaks_down(z: Tracked, lost: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The samples where exp(z) overflows, or underflows for an output that is not `lost` anyway."""
    precision = z.context.precision
    over = ~(np.exp(z.value + z.error).sum(axis=0) < precision.largest / 2)
    under = (np.exp(z.value - z.error) < 2.0**precision.min_exponent) & ~lost
    return np.asarray(over | under.any(axis=0))


def _column_sums(x: Tracked, context: Context) -> Tracked:
    passed = x.error.sum(axis=0)
    error = passed + (x.size.sum(axis=0) + passed) * context.precision.gamma(len(x.value) - 1)
    return Tracked(x.value.sum(axis=0), error, context)
