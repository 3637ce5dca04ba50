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
PLAIN_RATIO = 1.00001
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
    trials = (
        ((start, start + step), abs(rho(start + step) - rho(start)) / as_ball(step))
        for point, step in _near(hints)
        for start in (point, point - step)
    )
    return _plainest(rho, trials)


def high_point(
    rho: Function, limit: Callable[[Fraction], Fraction | int], hints: Sequence[arb]
) -> Witness | None:
    """A point with |rho(t)| > limit(t)."""
    trials = (((point,), abs(rho(point)) / as_ball(limit(point))) for point, _ in _near(hints))
    return _plainest(rho, trials)


def _plainest(rho: Function, trials: Iterator[tuple[tuple[Fraction, ...], arb]]) -> Witness | None:
    """The first violation that a pocket calculator would show, or else the first of any size."""
    found = None
    for points, ratio in trials:
        if ratio.is_finite() and ratio > (PLAIN_RATIO if found else 1):
            values = tuple(ball_interval(rho(point)) for point in points)
            found = Witness(points, values, ball_interval(ratio))
            if ratio > PLAIN_RATIO:
                break
    return found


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
