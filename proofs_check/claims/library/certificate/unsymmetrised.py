"""C4: the steps that spare a certificate the factor 2 of symmetrisation."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import product

import numpy as np
from hypothesis import strategies as st

from numeric.certificate.complexity import smooth_maxima
from numeric.certificate.unsymmetrised import SKEW, exchange_cost, expected_gap
from proofs_check.claims.claim import claim
from proofs_check.claims.library.certificate.worlds import true_claim
from proofs_check.claims.library.theory.notation import composed, false_claim
from proofs_check.claims.relations import AtMost, Relation
from proofs_check.strategies.classes import Table, function_classes

chances = st.sampled_from([Fraction(1, 10), Fraction(9, 10), Fraction(1, 2), Fraction(1, 3)])
SELECTED = {"F": function_classes(min_points=2, max_points=3, min_functions=2), "p": chances}


def _selected(F: Table, p: Fraction) -> Fraction:
    """E sup sum (b_i - p) f_i, where each b_i is 1 with chance p and else 0."""
    total = Fraction(0)
    for bits in product((0, 1), repeat=len(F[0])):
        top = max(sum((b - p) * x for b, x in zip(bits, f, strict=True)) for f in F)
        total += top * math.prod(p if b else 1 - p for b in bits)
    return total


@true_claim("certificate/c4/contraction", given=SELECTED)
def monotone_contraction(F: Table, p: Fraction) -> Iterator[Relation]:
    """A nondecreasing 1-Lipschitz map does not raise E sup sum (b_i - p) f_i, for independent
    b_i in {0, 1} with mean p. It is tried on the ramp, hardtanh and ReLU."""
    for low, high in ((0, 1), (-1, 1), (0, 9)):
        yield AtMost(_selected(composed(_clip(low, high), F), p), _selected(F, p))


def _clip(low: int, high: int) -> Callable[[Fraction], Fraction]:
    return lambda t: min(Fraction(high), max(Fraction(low), t))


@false_claim("certificate/c4/contraction/not-monotone", given=SELECTED)
def any_contraction(F: Table, p: Fraction) -> Relation:
    """The map t -> -t does not raise E sup sum (b_i - p) f_i."""
    return AtMost(_selected(composed(lambda t: -t, F), p), _selected(F, p))


@true_claim(
    "certificate/c4/exchange",
    evidence="sampled",
    given={
        "x": st.tuples(*[st.integers(-8, 8)] * 2),
        "u": st.tuples(*[st.sampled_from([1, -1, 0, 0.5])] * 2),
        "rate": st.sampled_from([0.125, 0.5, 2.0]),
    },
    cases=[{"x": (5,), "u": (-1,), "rate": 0.125}],
)
def skew_is_small(x: Sequence[int], u: Sequence[float], rate: float) -> Relation:
    """If |u| <= 1, then (Phi(x + u) - Phi(x - u)) / 2 exceeds the slope of Phi along u by at most
    0.13 l^2."""
    at, step = np.array(x, float), np.array(u, float)
    ahead, behind = smooth_maxima(np.array([at + step, at - step]), rate)
    slope = np.sinh(rate * at) @ step / np.cosh(rate * at).sum()
    return AtMost((ahead - behind) / 2 - slope, SKEW * Fraction(rate) ** 2)


def _gap_and_bound(n: int, p: Fraction, radii: Sequence[int]) -> tuple[Fraction, float]:
    """With no feature and y = 1 with chance p, K_m is the constants up to r_m, for r_m <= 1."""
    counts = range(n + 1)
    gap = sum(math.comb(n, k) * p**k * (1 - p) ** (n - k) * abs(Fraction(k, n) - p) for k in counts)
    sums, rate = np.array([[2.0 * k - n] for k in counts]), 4 / math.sqrt(n)
    phi = float(np.array([math.comb(n, k) / 2**n for k in counts]) @ smooth_maxima(sums, rate))
    return Fraction(gap), expected_gap(Fraction(phi) + exchange_cost(n, rate), radii, "tanh", n)


@claim(
    "certificate/c4/gap",
    evidence="sampled",
    cases=[
        {"n": n, "p": p, "radii": radii}
        for n, p, radii in product((1, 300), (Fraction(1, 2), Fraction(1, 10)), ([1], [1, 1]))
    ],
)
def gap_without_the_factor_two(n: int, p: Fraction, radii: Sequence[int]) -> Relation:
    """C4 bounds E sup (E g - mean g) over the ramp losses of K_m. It is tried where the class is
    the constants, and that mean is known exactly."""
    return AtMost(*_gap_and_bound(n, p, radii))
