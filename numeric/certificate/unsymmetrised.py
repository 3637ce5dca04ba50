"""C4: the complexity term without symmetrisation's factor 2.

A nondecreasing map contracts sums with any centred two-point multipliers, not only with signs. So
the sample's own fluctuation passes through the layers, and is compared with signs only at the
features. It needs two classes, |h| <= 1 everywhere, and an odd, nondecreasing activation.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

from numeric.rademacher.constants import peels
from numeric.rademacher.inputs import Number, rational
from numeric.rademacher.outward import up

ODD_AND_NONDECREASING = frozenset({"identity", "tanh", "hardtanh", "softsign"})
# A sixth of the largest third cumulant of a variable in [-1, 1], 4 / (3 sqrt 3), rounded up.
SKEW = Fraction(13, 100)


def _root(n: int) -> Fraction:
    """At least sqrt(n)."""
    return Fraction(math.nextafter(math.sqrt(n), math.inf))


def exchange_cost(n: int, rate: Number) -> Fraction:
    """The most that E Phi loses when n signs replace the centred choice of about n points."""
    return SKEW * n * rational(rate) ** 2 + rational(rate) * _root(n) / 4


def expected_gap(start: Number, radii: Sequence[Number], hidden: str, n: int) -> float:
    """A bound on E sup (E g - mean g) over the ramp losses g of K_m.

    `start` bounds E Phi over all samples, plus its `exchange_cost`.
    """
    (peel, *_), total = peels(hidden, radii), rational(start) * rational(radii[0])
    for k, radius in enumerate(radii[1:], start=1):
        bias = max(Fraction(0), 1 - rational(peel.reach(k))) * _root(n)
        total = rational(radius) * (rational(peel.lam) * total + bias)
    return up(total / (n - _root(n) / 2))
