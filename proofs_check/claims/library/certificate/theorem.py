"""C2: the margin bound for a network chosen after seeing the data, and three ways to void it."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
import sympy as sp
from hypothesis import strategies as st

from derivations.activations import ACTIVATIONS
from derivations.symbols import t
from numeric.certificate import certify, grid
from numeric.certificate.bound import deviation
from numeric.certificate.margins import RampLoss
from numeric.rademacher import Peel, bound_a2
from proofs_check.claims.claim import claim
from proofs_check.claims.library.certificate.worlds import Law, deltas, laws, mean, true_claim
from proofs_check.claims.library.theory.notation import false_claim
from proofs_check.claims.relations import AtMost, Equal, Relation

COINS = {"classes": st.integers(1, 6), "law": laws(2), "n": st.integers(1, 6), "delta": deltas}
MEMORISED = {"n": st.integers(1, 1000), "points": st.sampled_from([10**4, 10**6])}


@claim("certificate/c2/weights", evidence="exact", cases=[{"last": last} for last in (0, 1, 200)])
def shares_of_delta(last: int) -> Iterator[Relation]:
    """The weights of the radii telescope to less than 1, and those of the depths and of the
    activations, with one expression among them, sum to at most 1."""
    s, total = grid.SCALE, sum(map(grid.weight, range(-last, last + 1)))
    yield Equal(total, 1 - Fraction(1, 2 * s + 2) - Fraction(s, last + s + 1))
    names = [*ACTIVATIONS, "2*t"]
    deeper = sum(grid.share(m, name, []) for m in range(1, last + 1) for name in names)
    yield AtMost(grid.share(0, "identity", []) + deeper, 1)


def _any_fails(law: Law, n: int, levels: list[Fraction]) -> Fraction:
    """Each class is one independent 0/1 loss, so its complexity is 0."""

    def fails(level: Fraction) -> Fraction:
        slack = deviation(n, level)
        return mean(law, n, lambda sample: law[1] - Fraction(sum(sample), n) > slack)

    return 1 - math.prod((1 - fails(level) for level in levels), start=Fraction(1))


@true_claim("certificate/c2/union", given=COINS)
def union_bound(classes: int, law: Law, n: int, delta: Fraction) -> Relation:
    """With class j held to the level delta w(j), C0 holds for all classes at once, except with
    chance delta."""
    return AtMost(_any_fails(law, n, [delta * grid.weight(j) for j in range(classes)]), delta)


@false_claim("certificate/c2/no-union", given=COINS)
def without_union_bound(classes: int, law: Law, n: int, delta: Fraction) -> Relation:
    """With each class held to the level delta, C0 holds for all at once, except with chance
    delta."""
    return AtMost(_any_fails(law, n, [delta] * classes), delta)


@claim(
    "certificate/c2/coverage",
    evidence="exact",
    cases=[
        {"error": Fraction(1, 2), "n": 400, "input_range": (-1, 1)},
        {"error": Fraction(3, 4), "n": 400, "input_range": None},
    ],
)
def coverage(error: Fraction, n: int, input_range: tuple[int, int] | None) -> Relation:
    """For a constant classifier, the samples on which `certify` reports less than the true error
    have a chance of at most delta."""
    delta = Fraction(1, 2)

    def covers(wrong: int) -> bool:
        X, classes = np.zeros((n, 1)), np.arange(n) >= wrong
        result = certify([[[1, 0]]], "identity", X, classes, delta=delta, input_range=input_range)
        return result.bound >= error

    # Only the margin loss depends on the labels, and it grows with the number of errors.
    missed = range(bisect_left(range(n + 1), True, key=covers))
    return AtMost(sum(math.comb(n, k) * error**k * (1 - error) ** (n - k) for k in missed), delta)


def _linear_bound(loss: float, d: int, n: int) -> Fraction:
    """C2 with no hidden layer, |h| <= 1, q_0 = gamma = 1, a weight of 1/4 and delta = 1/20."""
    omega = bound_a2([1], Peel(1, 1), 1, d, n)
    return Fraction(loss) + 2 * Fraction(omega) + Fraction(deviation(n, Fraction(1, 80)))


@false_claim("certificate/c2/fitted-feature", evidence="enclosure", given=MEMORISED)
def feature_fitted_to_the_sample(n: int, points: int) -> Relation:
    """C2 holds for f = h, where the one feature h is y on the sample and 0 on the other equally
    likely points."""
    unseen = 1 - Fraction(n, points)  # or more, if the sample repeats a point
    return AtMost(unseen, _linear_bound(RampLoss(np.ones(n))(1), 1, n))


@false_claim("certificate/c2/zero-one-loss", evidence="enclosure", given=MEMORISED)
def training_error_for_margin_loss(n: int, points: int) -> Relation:
    """C2 holds with the training error for L_gamma, where each of the equally likely points has
    an indicator feature, and those of the sample have the weight y / n."""
    margins = np.full(n, 1 / n)
    return AtMost(1 - Fraction(n, points), _linear_bound(float(np.mean(margins <= 0)), points, n))


@claim("certificate/c2/sigmoid-as-tanh", evidence="symbolic")
def sigmoid_as_tanh() -> Relation:
    """sigmoid(t) = (1 + tanh(t / 2)) / 2, so a sigmoid network is a tanh network."""
    return Equal(ACTIVATIONS["sigmoid"], (1 + sp.tanh(t / 2).rewrite(sp.exp)) / 2)
