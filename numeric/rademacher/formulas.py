"""Each upper bound on its own, from explicit constants, rounded up.

Nothing here checks that the constants belong to an activation. `radii` is r_0, ..., r_k, and the
bound is on R_k. At a radius or a slope of 0 each formula is its own limit, which is valid because
the classes grow with the radii.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from derivations import bounds as f
from numeric.rademacher.constants import Peel
from numeric.rademacher.inputs import Array, Number, as_count, as_radii, as_radius, rational
from numeric.rademacher.outward import TINY, at_most, gamma, up
from numeric.rademacher.summary import enclose_mean_absolute_sum


def bound_6_1(radii: Sequence[Number], base: Number, n: int) -> float:
    """Proposition 6.1(3), by the recursion whose solution it is. `base` bounds R(K)."""
    first, *others = as_radii(radii)
    bound = at_most(f.PROPOSITION_START, {f.r: first, f.base: base})
    for radius in others:
        step = at_most(f.PROPOSITION_STEP, {f.r: radius, f.previous: bound, f.n: as_count(n, "n")})
        bound = step if radius else 0.0
    return bound


def bound_a1(previous: Number, r: Number, peel: Peel, n: int, k: int = 1) -> float:
    """The step from a bound on R_(k-1) to one on R_k, whose radius is `r`."""
    if not as_radius(r):
        return 0.0
    offset = max(rational(peel.b), 1 - rational(peel.reach(k)))
    c_n = enclose_mean_absolute_sum(as_count(n, "n")).high
    values = {f.r: r, f.previous: previous, f.lam: peel.lam, f.kap: peel.kap}
    return at_most(f.A1, values | {f.offset: offset, f.c_n: c_n})


def bound_a2(radii: Sequence[Number], peel: Peel, sigma: Number, d: int, n: int) -> float:
    scale, first, terms = _unrolled(radii, peel, sigma)
    count = 2 * (rational(d) + 1) * first + 2 * sum(weight for weight, _ in terms)
    return at_most(f.A2, {f.scale: scale, f.count: count, f.n: as_count(n, "n")})


def bound_a3(
    radii: Sequence[Number], peel: Peel, law: Sequence[Number] | Array, n: int, unit: Number = 1
) -> float:
    """`law` lists equally likely values of Z, and B_0 = r_0 `unit`."""
    scale, first, terms = _unrolled(radii, peel, unit)
    n = as_count(n, "n")
    sums = np.abs(n - 2.0 * np.arange(n + 1))
    chances = np.array([up(Fraction(math.comb(n, i), 2**n)) for i in range(n + 1)])
    z = np.asarray(law, dtype=np.float64) / float(unit)
    atoms = np.concatenate([z, *(up(g) * sums for _, g in terms)]) * (1 + gamma(0))
    with np.errstate(over="ignore"):
        masses = np.concatenate(
            [np.full(len(z), up(first / len(z))), *(up(weight) * chances for weight, _ in terms)]
        )
        # The best threshold has a mass of 1 above it.
        order = np.argsort(atoms, kind="stable")[::-1]
        heavy = np.cumsum(masses[order]) >= 1
        threshold = float(atoms[order[heavy.argmax()]]) if heavy.any() else 0.0
    above = atoms > threshold
    excess = float(masses[above] @ (atoms[above] - threshold)) * (1 + gamma(len(atoms)))
    return up(scale * (Fraction(threshold) + Fraction(excess + TINY)) / n)


def bound_a4(radii: Sequence[Number], peel: Peel, mean_z: Number, v: Number, n: int) -> float:
    scale, first, terms = _unrolled(radii, peel, 1)
    count = first + sum(weight for weight, _ in terms)
    values = {f.scale: scale, f.count: up(count) if count < 2 else count, f.n: as_count(n, "n")}
    return at_most(f.A4, values | {f.mean_z: mean_z, f.v: v})


def caps(
    radii: Sequence[Number],
    peak: Callable[[Array], Array],
    row_peaks: Sequence[Number],
    counts: Sequence[int] | None = None,
) -> list[float]:
    """A5 at every depth.

    `peak(m)` bounds |rho| on [-m, m], and `row_peaks` is max(1, max_j |h_j|) at each point.
    """
    weights = [1] * len(row_peaks) if counts is None else counts
    sizes: Sequence[Number] = row_peaks
    levels, means = np.empty(0), []
    for k, radius in enumerate(as_radii(radii)):
        if k:
            distinct, where = np.unique(levels, return_inverse=True)
            finite, peaks = np.isfinite(distinct), np.full(len(distinct), np.inf)
            if finite.any():
                peaks[finite] = peak(distinct[finite])
            sizes = np.maximum(1.0, peaks)[where].tolist()
        levels = np.array([_product(radius, size) for size in sizes])
        if np.isfinite(levels).all():
            total = sum(Fraction(m) * w for m, w in zip(levels.tolist(), weights, strict=True))
            means.append(up(Fraction(total, sum(weights))))
        else:
            means.append(math.inf)
    return means


def _product(radius: Fraction, size: Number) -> float:
    if size < math.inf:
        return up(radius * rational(size))
    return math.inf if radius else 0.0


def _unrolled(
    radii: Sequence[Number], peel: Peel, unit: Number
) -> tuple[Fraction, Fraction, list[tuple[Fraction, Fraction]]]:
    """B_k, kap^k, and the pairs (kap^(k-j), g_j) whose g_j is not 0, for B_0 = r_0 `unit`."""
    first, *others = as_radii(radii)
    lam, kap, b = map(rational, (peel.lam, peel.kap, peel.b))
    scale, terms = first * rational(unit), []
    for j, radius in enumerate(others, 1):
        gain = max(Fraction(1), b + lam * scale)
        scale = radius * gain
        if b or peel.reach(j) < 1:
            terms.append((kap ** (len(others) - j), Fraction(1) if b else 1 / gain))
    return scale, kap ** len(others), terms
