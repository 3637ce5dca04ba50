"""Proposition 6.1(4) and (5), on M_k = sup |g| over K_k: with and without their hypotheses.

`h` is the largest size of a feature, and `r` lists the radii r_0, ..., r_k.
"""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from hypothesis import strategies as st

from numeric.inclusion import Network, layer_norms
from proofs_check.claims.claim import provided
from proofs_check.claims.library.theory.notation import (
    ONE,
    Radii,
    false_claim,
    magnitudes,
    radius_lists,
    true_claim,
)
from proofs_check.claims.relations import AtMost, Relation
from proofs_check.strategies.classes import PiecewiseLinear, activations, networks, rationals


def _is_bounded(rho: PiecewiseLinear) -> bool:
    return rho.slopes[0] == rho.slopes[-1] == 0 and all(abs(rho(t)) <= 1 for t in rho.joints)


def _is_dominated(rho: PiecewiseLinear) -> bool:
    """Both sides of |rho(t)| <= max(1, |t|) are linear between these points; R-1 does the tails."""
    return all(abs(rho(t)) <= max(ONE, abs(t)) for t in (Fraction(-1), Fraction(1), *rho.joints))


def _levelled(rho: PiecewiseLinear) -> PiecewiseLinear:
    """rho, held constant outside [-5, 5], which holds its joints."""
    flat = Fraction(0)
    return replace(
        rho, joints=(Fraction(-5), *rho.joints, Fraction(5)), slopes=(flat, *rho.slopes, flat)
    )


def _shrunk(rho: PiecewiseLinear, reach: int) -> PiecewiseLinear:
    """rho, scaled down until it is at most 1 in size on [-reach, reach]."""
    factor = max(ONE, rho.peak(Fraction(reach)))
    slopes = tuple(slope / factor for slope in rho.slopes)
    return replace(rho, at_zero=rho.at_zero / factor, slopes=slopes)


ANY = {"rho": activations(), "h": rationals(), "r": radius_lists(2, 4)}
BOUNDED = {**ANY, "rho": activations().map(lambda rho: _shrunk(_levelled(rho), 5))}
DOMINATED = {**ANY, "rho": activations().map(lambda rho: _shrunk(rho, 1))}


@true_claim(
    "proposition/magnitude",
    given={"network": networks(), "rho": activations(), "x": st.tuples(rationals(), rationals())},
    examples=60,
)
def units_are_small(
    network: Network, rho: PiecewiseLinear, x: tuple[Fraction, ...]
) -> Iterator[Relation]:
    """With r = q, each unit of layer k is at most M_k in size, where M_0 = r_0 max(1, sup |h_j|)
    and M_k = r_k max(1, the largest |rho(t)| for |t| <= M_(k-1))."""
    M = magnitudes(max(map(abs, x)), rho, [Fraction(q) for q in layer_norms(network)])
    for units, bound in zip(network.units(x, rho), M, strict=True):
        yield AtMost(max(map(abs, units)), bound)


@true_claim("proposition/4", given=BOUNDED)
def bounded(rho: PiecewiseLinear, h: Fraction, r: Radii) -> Relation:
    """If |rho| <= 1, then M_k <= r_k for k >= 1."""
    provided(_is_bounded(rho))
    return AtMost(magnitudes(h, rho, r)[-1], r[-1])


@false_claim("proposition/4/unbounded", given=ANY)
def bounded_without_hypothesis(rho: PiecewiseLinear, h: Fraction, r: Radii) -> Relation:
    """M_k <= r_k for k >= 1, from R-1 and R-2 alone."""
    return AtMost(magnitudes(h, rho, r)[-1], r[-1])


@true_claim("proposition/5", given=DOMINATED)
def growth(rho: PiecewiseLinear, h: Fraction, r: Radii) -> Relation:
    """If |rho(t)| <= max(1, |t|), then M_k <= r_k max(1, M_(k-1))."""
    provided(_is_dominated(rho))
    *_, below, M = magnitudes(h, rho, r)
    return AtMost(M, r[-1] * max(ONE, below))


@false_claim("proposition/5/undominated", given=ANY)
def growth_without_hypothesis(rho: PiecewiseLinear, h: Fraction, r: Radii) -> Relation:
    """M_k <= r_k max(1, M_(k-1)), from R-1 and R-2 alone."""
    *_, below, M = magnitudes(h, rho, r)
    return AtMost(M, r[-1] * max(ONE, below))


@true_claim("proposition/5/with-offset", given=ANY)
def growth_with_offset(rho: PiecewiseLinear, h: Fraction, r: Radii) -> Relation:
    """From R-1 alone, M_k <= r_k max(1, |rho(0)| + M_(k-1))."""
    *_, below, M = magnitudes(h, rho, r)
    return AtMost(M, r[-1] * max(ONE, abs(rho.at_zero) + below))


@false_claim("proposition/5/no-floor", given={**DOMINATED, "r": radius_lists(2, 2)})
def growth_without_floor(rho: PiecewiseLinear, h: Fraction, r: Radii) -> Relation:
    """If |rho(t)| <= max(1, |t|), then M_1 <= r_1 M_0."""
    provided(_is_dominated(rho))
    below, M = magnitudes(h, rho, r)
    return AtMost(M, r[1] * below)


@true_claim("proposition/5/second-display", given=DOMINATED)
def iterable_growth(rho: PiecewiseLinear, h: Fraction, r: Radii) -> Relation:
    """If |rho(t)| <= max(1, |t|) and r_k max(1, M_(k-1)) >= 1, then
    max(1, M_k) <= r_k max(1, M_(k-1))."""
    *_, below, M = magnitudes(h, rho, r)
    provided(_is_dominated(rho) and r[-1] * max(ONE, below) >= 1)
    return AtMost(max(ONE, M), r[-1] * max(ONE, below))


@false_claim("proposition/5/second-display/small-radius", given=DOMINATED)
def iterable_growth_for_any_radius(rho: PiecewiseLinear, h: Fraction, r: Radii) -> Relation:
    """If |rho(t)| <= max(1, |t|), then max(1, M_k) <= r_k max(1, M_(k-1)) for all radii."""
    provided(_is_dominated(rho))
    *_, below, M = magnitudes(h, rho, r)
    return AtMost(max(ONE, M), r[-1] * max(ONE, below))
