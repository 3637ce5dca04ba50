"""The generated formulas, run through a network on error-carrying arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from numeric import pieces
from numeric.case import Array, Case
from numeric.objective import Objective
from numeric.rounding.functions import load, slope_slack
from numeric.rounding.heads import head
from numeric.rounding.precision import Precision
from numeric.rounding.taps import Site, Tap, untouched
from numeric.rounding.tracked import Allowance, Context, Tracked, sum_of_products

Mask = NDArray[np.bool_]

# Roundings that a factor such as 1/m or lam/(2*m) may cost, to work out and to apply.
_FACTOR_ROUNDINGS = 4


@dataclass(frozen=True)
class Reference:
    """The right loss and gradients, each with the bound on an allowed evaluation's error."""

    loss: Tracked
    grads: tuple[Tracked, ...]
    scales: tuple[Array, ...]  # the summed magnitudes behind the loss, then behind each gradient
    saturated: bool
    overflow: bool
    kink: bool
    fitted: bool = False  # every output meets its label, so the data's share is 0 but for rounding
    open_ended: bool = False  # the loss's bound holds from below only

    @property
    def parts(self) -> tuple[Tracked, ...]:
        return (self.loss, *self.grads)

    @property
    def ordinary(self) -> bool:
        return not (self.saturated or self.overflow)


@lru_cache(maxsize=256)
def _sources(objective: Objective, patch: str) -> tuple[str, str]:
    """The formulas in stable form, and with the head as textbooks evaluate it."""
    stable = pieces.formula_source(objective) + pieces.read_piece("layer_terms") + patch
    return stable, stable + pieces.chain_source(objective)


def reference(
    case: Case,
    objective: Objective,
    precision: Precision,
    allowance: Allowance = Allowance.TEXTBOOK,
    *,
    patch: str = "",
    expanded: bool = False,
    tap: Tap = untouched,
) -> Reference:
    """Evaluate `case`. `patch` is generated formula text that replaces some of the objective's.

    `expanded` allows for a squared loss of one linear layer multiplied out into X'X, X'y and y'y.
    `tap` sees each value on its way, and may put another in its place.
    """
    context = Context(precision, allowance, hidden=True)
    stable, textbook = _sources(objective, patch)
    f = load(stable, context)
    with np.errstate(all="ignore"):
        thetas = [context.given(theta) for theta in case.thetas]
        # The labels are laid out as the logits are, which halves the time of work on both.
        inputs, labels = context.given(case.X).T, context.given(case.Y.T.copy())
        ones = context.exact(np.ones((1, case.m)))
        for given in (*thetas, inputs, labels):
            context.watch(given.size)

        layers = []
        logits: list[Tracked] = []
        sites = [Site(f, case, index, logits, labels) for index in range(len(thetas))]
        for theta, site in zip(thetas, sites, strict=True):
            A = f.hidden(logits[-1]).spread(logits[-1].value.shape) if logits else inputs
            layers.append((theta[:, 1:], theta[:, :1], A, ones))
            used = tap("theta", theta, site)
            logit, logit_size = sum_of_products(f.logit_terms(used[:, 1:], used[:, :1], A, ones))
            logits.append(logit)
        context.hidden = False

        last = head(f, textbook, logits[-1], labels, objective)
        logits[-1].known.clear()
        costs = tap("costs", last.costs, sites[-1])
        weight = objective.data_weight(case.m, case.sizes[-1])
        factor = objective.penalty_factor(case.lam, case.m)
        penalised = [np.arange(t.shape[1]) >= 1 - objective.penalize_bias for t in case.thetas]
        loss = _loss(f, costs, last.cost_sizes, weight, thetas, penalised, factor)
        apart = labels.size
        if expanded and len(thetas) == 1:
            apart = apart + logit_size
            gamma = precision.gamma(case.m + 2 * case.thetas[0].size + _FACTOR_ROUNDINGS)
            loss = loss[0].widened(weight * gamma * (apart**2).sum()), loss[1]

        parts: list[tuple[Tracked, Array]] = []
        D = tap("output-delta", last.deltas, sites[-1])
        D = D.widened(context.underflow / weight)  # the weight may be applied first
        for site in reversed(sites):
            layer, theta, kept = layers[site.layer], thetas[site.layer], penalised[site.layer]
            terms = f.bias_terms(*layer, D), f.weight_terms(*layer, D)
            gradient = _gradient(terms, weight, f.penalty_slope(theta), kept, factor)
            if not parts and allowance >= Allowance.TEXTBOOK:
                gradient = _summed_apart(gradient, apart, layer[2], weight)
            site.gradient = tap("gradient", gradient[0], site)
            parts.append((site.gradient, gradient[1]))
            if site.layer:
                W, D = tap("back-weights", layer[0], site), tap("back-delta", D, site)
                below = sites[site.layer - 1]
                below.upstream = sum_of_products(f.input_terms(W, *layer[1:], D))[0]
                context.hidden = True
                slope = f.hidden_slope(below.z)
                slope = tap("slope", slope.widened(slope_slack(layer[2], slope)), below)
                below.z.known.clear()  # several arrays a layer, which nothing needs again
                D = f.hidden_delta(below.upstream, slope)
                D = D.widened(context.underflow / weight)
    grads, scales = zip(*reversed(parts), strict=True)
    return Reference(
        loss[0],
        grads,
        (loss[1], *scales),
        context.saturated,
        context.overflow,
        context.kink,
        _fitted(last.deltas, labels, objective),
        context.open_ended,
    )


def _fitted(deltas: Tracked, labels: Tracked, objective: Objective) -> bool:
    """Whether the deltas, and any sum of them, vanish to half the digits of the labels."""
    context = deltas.context
    edge = np.sqrt(context.u)
    unit = 1 if objective.output in ("sigmoid", "softmax") else labels.size.max()
    short = context.precision.gamma(labels.value.shape[1]) <= edge
    return bool(short and (deltas.size + deltas.error <= edge * unit).all())


def _factor_slack(context: Context, factor: float, size: Array) -> Array:
    """A small factor, or lambda itself, may be subnormal in the checked code's type."""
    return np.asarray((size + 1) * context.underflow * 2 * (factor > 0))


def _loss(
    f: SimpleNamespace,
    costs: Tracked,
    cost_sizes: Array,
    weight: float,
    thetas: Sequence[Tracked],
    penalised: Sequence[Mask],
    factor: float,
) -> tuple[Tracked, Array]:
    context = costs.context
    value = weight * costs.value.sum()
    scale = weight * costs.size.sum()
    data_passed = weight * costs.error.sum() + costs.value.size * context.underflow
    penalty = squares = penalty_passed = 0.0
    for theta, kept in zip(thetas, penalised, strict=True):
        shares = f.penalty(theta).spread(theta.value.shape)
        penalty += shares.value[:, kept].sum()
        # The biases count toward the bound: code may sum all squares and take theirs off again.
        squares += shares.size.sum()
        penalty_passed += shares.error.sum()
    context.watch(
        np.array([cost_sizes.sum(), squares * max(factor, 1), squares * factor * 2 / weight])
    )
    if not factor:  # watched all the same, since code that multiplies inf by 0 gets NaN
        penalty = squares = penalty_passed = 0.0
    # Each of the two sums may be taken in any order, and the penalty joins layer by layer.
    joins = _FACTOR_ROUNDINGS + 2 * len(thetas)
    gamma, weights = context.precision.gamma, sum(theta.value.size for theta in thetas)
    if context.precision.digits > 16 and factor:  # or weight by weight, in a scalar loop
        joins += weights
    error = data_passed + (weight * cost_sizes.sum() + data_passed) * gamma(
        costs.value.size + joins
    )
    penalty_passed = factor * penalty_passed + weights * context.underflow * (factor > 0)
    error += penalty_passed + (factor * squares + penalty_passed) * gamma(weights + joins)
    error += _factor_slack(context, factor, np.array(squares))
    total = Tracked(np.array(value + factor * penalty), np.array(np.fmin(error, np.inf)), context)
    return total, np.array(scale + factor * penalty)


def _gradient(
    terms: Sequence[Sequence[tuple[float, Tracked, Tracked]]],
    weight: float,
    slopes: Tracked,
    kept: Mask,
    factor: float,
) -> tuple[Tracked, Array]:
    """One layer's gradient: the weighted sums over samples, and the penalty's share."""
    context = slopes.context
    sums, sizes = zip(*(sum_of_products(t, more=_FACTOR_ROUNDINGS) for t in terms), strict=True)
    value = weight * np.hstack([part.value for part in sums]) + factor * slopes.value * kept
    error = weight * np.hstack([part.error for part in sums])
    # The samples may be added one by one onto the penalty's share, each with its weight applied.
    m = terms[0][0][1].value.shape[1]
    share = factor * slopes.size
    context.watch(share / weight)
    error += factor * slopes.error + share * context.precision.gamma(m + _FACTOR_ROUNDINGS)
    error += 2 * m * context.underflow + _factor_slack(context, factor, slopes.size)
    return Tracked(value, error, context), weight * np.hstack(sizes) + share * kept


def _summed_apart(
    gradient: tuple[Tracked, Array], labels: Array, A: Tracked, weight: float
) -> tuple[Tracked, Array]:
    """Allow for labels summed apart, as in X'X theta - X'y. `labels` are magnitudes."""
    tracked, scale = gradient
    sizes = np.hstack([labels.sum(axis=1, keepdims=True), labels @ A.size.T])
    gamma = tracked.context.precision.gamma(labels.shape[1])
    return tracked.widened(2 * weight * gamma * sizes), scale
