"""What the features contribute to Omega: an upper bound on E Z, for two classes or more.

With C > 2 classes Z stands for the sum of 2C of them, one over each class and one over the rest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from numeric.arb_precision import working_precision
from numeric.certificate.inputs import Classes, Range
from numeric.certificate.unsymmetrised import exchange_cost
from numeric.enclosure.intervals import ball_interval
from numeric.rademacher.inputs import Array, Number, Progress, unwatched
from numeric.rademacher.outward import PRECISION, ball, gamma, up
from numeric.rademacher.sampling import drawn_signs, row_blocks, sampling_slack
from numeric.rademacher.summary import Summary, enclose_mean_absolute_sum, massart, summarise

TRIALS = 2048
SEED = 0
RATES = (8, 16, 32, 64)  # of the smooth maximum, times sqrt(n)
HELD_ENTRIES = 2**24


@dataclass(frozen=True)
class Features:
    """Omega is `spread` times any bound on R_k from `sampled`, or from `certain`.

    `start` is what C4 needs of the features, where it applies.
    """

    sampled: Summary
    certain: Summary
    spread: float
    start: float | None


def describe(
    X: NDArray[Any],
    classes: Classes,
    count: int,
    input_range: Range | None,
    delta: Fraction,
    progress: Progress = unwatched,
) -> Features:
    """With a range the bound is on the mean of E Z over all samples, and else on this sample's.

    It is too small with probability at most `delta`.
    """
    n, d = X.shape
    binary = count == 2
    groups = [np.flatnonzero(classes == c) for c in range(count)] if not binary else [np.arange(n)]
    copies, factor = len(groups), 1.0 if binary else spread(count, n)
    certain = _certain(X, groups, input_range)
    rates = [rate / math.sqrt(n) for rate in RATES] if input_range else [math.inf]
    totals = np.zeros(len(rates))
    for sums in _signed_sums(X, groups, input_range, progress):
        totals += [smooth_maxima(sums, rate).sum() for rate in rates]
    # No signed sum exceeds n sigma. The count covers the features, those sums and these totals.
    rounding = gamma(2 * (n + copies * TRIALS + d) + 64) * copies * n * float(certain.sigma)
    slacks = [
        population_slack(n, TRIALS, rate, delta / len(rates))
        if input_range
        else sampling_slack(certain.v, TRIALS, delta)
        for rate in rates
    ]
    means = [
        Fraction(total) / TRIALS + copies * Fraction(slack) + 4 * Fraction(rounding)
        for total, slack in zip(totals.tolist(), slacks, strict=True)
    ]
    mean_z, start = min(certain.mean_z, max(1.0, up(min(means) / Fraction(factor)))), None
    if binary and input_range:
        start = up(min(m + exchange_cost(n, rate) for m, rate in zip(means, rates, strict=True)))
    return Features(replace(certain, mean_z=mean_z, delta=up(delta)), certain, factor, start)


def _certain(X: NDArray[Any], groups: list[Classes], input_range: Range | None) -> Summary:
    n, d = X.shape
    if input_range:
        return Summary(n, d, 1, n, massart([n] * (d + 1)), peaks=[1.0])
    whole = summarise(X)
    if len(groups) == 1:
        return whole
    # A2 is not linear in sigma, so one sigma must serve every class, and with them any union.
    sigma = max(summarise(X[members]).sigma for members in groups if len(members))
    # Each class may have its own longest column, so only v adds up over the classes.
    mean_z = massart([float(whole.v)] * (d + 1))
    return replace(whole, sigma=sigma, mean_z=mean_z, base=None, law=None)


def spread(count: int, n: int) -> float:
    """At least the sums of sqrt(|I| / n), and of E |S_I| / E |S|, over the 2C subsamples I."""
    with working_precision(PRECISION):
        roots = arb(count).sqrt() + arb(count * (count - 1)).sqrt()
        signs = (2 * (n + count) / arb.pi()).sqrt() / n / enclose_mean_absolute_sum(n).low
        return ball_interval(roots * signs.max(1)).high


def population_slack(n: int, trials: int, rate: Number, delta: Number) -> float:
    """How far the mean of `trials` smooth maxima on one sample falls short of its expectation
    over all samples, except with chance `delta`. It needs |h| <= 1 everywhere."""
    with working_precision(PRECISION):
        variance = n * (1 / arb(trials) + ball(rate) ** 2 / 16)
        return ball_interval((-2 * variance * ball(delta).log()).sqrt()).high


def smooth_maxima(sums: Array, rate: float) -> Array:
    """ln(sum_j 2 cosh(rate x_j)) / rate for each row x. It is at least max |x_j|, its limit."""
    top: Array = np.abs(sums).max(axis=1)
    if rate == math.inf:
        return top
    terms = np.exp(rate * (sums - top[:, None])) + np.exp(-rate * (sums + top[:, None]))
    return np.asarray(top + np.log(terms.sum(axis=1)) / rate)


def _signed_sums(
    X: NDArray[Any], groups: list[Classes], input_range: Range | None, progress: Progress
) -> Iterator[Array]:
    """<s, h_j> over each group and, if there are several, over its complement. A row for each s."""
    n, columns = len(X), X.shape[1] + 1
    rng, batch = np.random.default_rng(SEED), max(1, HELD_ENTRIES // (len(groups) * columns))
    for start in range(0, TRIALS, batch):
        vectors = min(batch, TRIALS - start)
        parts = np.zeros((len(groups), vectors, columns))
        for part, members in zip(parts, groups, strict=True):
            for block in row_blocks(len(members), columns):
                rows = _features(X[members[block]], input_range)
                part += drawn_signs(rng, vectors, len(rows)) @ rows
                progress(vectors * len(rows) / (TRIALS * n))
        yield from parts
        if len(groups) > 1:
            whole = parts.sum(axis=0)
            yield from (whole - part for part in parts)


def _features(rows: NDArray[Any], input_range: Range | None) -> Array:
    """h, and the column of ones."""
    h = rows.astype(np.float64)
    if input_range:
        low, high = input_range
        h = (h - low) * (2 / (high - low)) - 1
    return np.column_stack([h, np.ones(len(h))])
