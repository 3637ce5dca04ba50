"""The most that |rho| reaches within each of many radii."""

from collections.abc import Sequence

import numpy as np
import sympy as sp
from flint import arb

from numeric.case import Array
from numeric.enclosure.balls import ZERO
from numeric.enclosure.intervals import ball_interval
from numeric.lipschitz.algebra import ball_of
from numeric.lipschitz.pieces import Piece
from numeric.lipschitz.supremum import WORK, Supremum, search

MAX_KNOTS = 256
Span = tuple[sp.Expr, arb, arb]


def peaks(
    radii: Array,
    pieces: Sequence[Piece],
    joints: Sequence[tuple[arb, arb]],
    slopes: Sequence[Piece] | None,
) -> Array:
    """Upper bounds at finite `radii`. `joints` holds (|t|, rho(t)); `slopes` is None if rho jumps.

    The peak is searched for at a few knots. Between two, it grows no faster than the steepest
    slope there.
    """
    knots = _knots(radii)
    below = np.searchsorted(knots, radii, side="right") - 1
    between = radii > knots[below]
    interpolated = set(below[between].tolist()) if slopes else set()
    value_spans, slope_spans = _spans(pieces), _spans(slopes or [])
    heights, steepest = np.empty(len(knots)), np.full(len(knots), np.inf)
    best, start = Supremum(), ZERO
    for index, knot in enumerate(map(arb, knots.tolist())):
        for at, value in joints:
            if not (at > knot or at < start):
                best.includes(at, value)
        search(_clipped(value_spans, start, knot), best, work=WORK // min(len(knots), 64))
        heights[index] = ball_interval(best.high).high
        if index - 1 in interpolated:
            slope = Supremum()
            search(_clipped(slope_spans, start, knot), slope, work=0)
            steepest[index - 1] = ball_interval(slope.high).high
        start = knot
    with np.errstate(over="ignore", invalid="ignore"):
        line = heights[below] + steepest[below] * (radii - knots[below])
        line = np.nextafter(line * (1 + 2.0**-50), np.inf)  # covers the four roundings
    return np.where(between, np.fmin(line, heights[below + between]), heights[below])


def _knots(radii: Array) -> Array:
    """Sorted points from 0 to the largest radius: all radii if they are few."""
    distinct = np.unique(np.append(radii, 0.0))
    if len(distinct) <= MAX_KNOTS:
        return distinct
    # Half follow the crowd, and half keep a sparse stretch from being one long step.
    crowd = distinct[np.linspace(0, len(distinct) - 1, MAX_KNOTS // 2).astype(int)]
    least, most = np.log2(distinct[[1, -1]])
    ladder = np.exp2(np.linspace(least, most, MAX_KNOTS // 2)[1:-1])
    return np.unique(np.concatenate([crowd, np.minimum(ladder, distinct[-1]), distinct[-1:]]))


def _spans(pieces: Sequence[Piece]) -> list[Span]:
    return [(piece.formula, ball_of(piece.start), ball_of(piece.end)) for piece in pieces]


def _clipped(spans: Sequence[Span], start: arb, end: arb) -> list[Span]:
    return [
        (formula, first.max(start), last.min(end) if last.is_finite() else end)
        for formula, first, last in spans
        if not (first >= end or last <= start)
    ]
