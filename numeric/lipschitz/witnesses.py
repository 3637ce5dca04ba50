"""Points that refute a property, as short decimals.

Each is confirmed on the definition as the user wrote it, so a refutation does not rest on the
pieces, the slopes or the search that suggested where to look.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from flint import arb

from numeric.enclosure.intervals import Interval, ball_interval
from numeric.lipschitz.ranges import as_ball

Function = Callable[[Fraction], arb]

BITS = 1024
DECIMALS = (*range(13), 16, 20, 30, 45, 60, 100, 200)
_SIZES = [Fraction(k, 2) for k in range(13)] + [Fraction(10**k) for k in (1, 2, 3, 6, 12, 30)]
LANDMARKS = [side * size for size in _SIZES for side in (1, -1)]


@dataclass(frozen=True)
class Witness:
    """`ratio` is the left side over the right side at `points`, and is certain to exceed 1."""

    points: tuple[Fraction, ...]
    values: tuple[Interval[float], ...]
    ratio: Interval[float]


def steep_pair(rho: Function, hints: Sequence[arb]) -> Witness | None:
    """Two points s < t with |rho(t) - rho(s)| > t - s."""
    for point, step in _near(hints):
        for pair in ((point, point + step), (point - step, point)):
            ratio = abs(rho(pair[1]) - rho(pair[0])) / as_ball(step)
            if ratio.is_finite() and ratio > 1:
                return _witness(rho, pair, ratio)
    return None


def high_point(
    rho: Function, limit: Callable[[Fraction], Fraction | int], hints: Sequence[arb]
) -> Witness | None:
    """A point with |rho(t)| > limit(t)."""
    for point, _ in _near(hints):
        ratio = abs(rho(point)) / as_ball(limit(point))
        if ratio.is_finite() and ratio > 1:
            return _witness(rho, (point,), ratio)
    return None


def _witness(rho: Function, points: tuple[Fraction, ...], ratio: arb) -> Witness:
    return Witness(points, tuple(ball_interval(rho(x)) for x in points), ball_interval(ratio))


def _near(hints: Sequence[arb]) -> Iterator[tuple[Fraction, Fraction]]:
    """Each landmark and hint, rounded to ever more decimals, with the step of the last one."""
    centres = list(LANDMARKS)
    for hint in hints:
        if math.isfinite(float(hint)):
            exact = hint.mid().fmpq()
            centre = Fraction(int(exact.p), int(exact.q))
            centres += [centre, -centre]
    for decimals in DECIMALS:
        for point in dict.fromkeys(round(centre, decimals) for centre in centres):
            yield point, Fraction(1, 10**decimals)
