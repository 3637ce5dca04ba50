"""Faults of blocked and vectorised loops, which lose what does not fill a block."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

import numpy as np

from numeric.case import Array, Case
from numeric.dense.taps import Site, Stage
from numeric.rounding import Tracked
from proofs_check.conformance.parts import Side
from proofs_check.diagnosis.catalogue import at_head
from proofs_check.diagnosis.faults import Change, Fault

_ROW_BLOCKS = (2, 3, 4, 5, 8, 10, 16, 20, 25, 32, 50, 64, 100, 128, 200, 250, 256, 500, 512, 1000)
_VECTOR_WIDTHS = (2, 4, 8, 16, 32, 64)
_CODE = "remainder-lost"

Kept = Callable[[int], int]  # how many of n items the loop reaches


def _rules(block: int) -> Iterator[tuple[str, Kept]]:
    past = f"past the last whole block of {block}"
    yield past, lambda n: n - n % block if n > block else n
    yield past, lambda n: n - n % block
    yield f"past the first {block}", lambda n: min(n, block)


def _telling(block: int) -> tuple[int, ...]:
    return block + 1, block + block // 2 + 1, 2 * block + 1, 3 * block - 1


def remainder_faults(
    side: Side, counts: Collection[int], widest: int, whole: Collection[int]
) -> Iterator[Fault]:
    """Those that show at these sample counts or this width, and lose nothing at a `whole` m."""
    for block in (*_ROW_BLOCKS, 1024):
        for past, kept in _rules(block):
            if any(kept(m) < m for m in counts) and all(kept(m) == m for m in whole):
                yield from _lost_samples(f"the samples {past} are left out", kept, _telling(block))
    for width in _VECTOR_WIDTHS:
        for past, kept in _rules(width):
            if kept(widest) < widest or width < widest:
                for text, taps in _lost_entries(side, kept):
                    yield Fault(_CODE, f"{text} {past}", taps, widths=_telling(width))


def _lost_samples(text: str, kept: Kept, telling: tuple[int, ...]) -> Iterator[Fault]:
    def ratio(m: int) -> float:
        return m / max(kept(m), 1)

    def dropped(value: Tracked, s: Site) -> Tracked:
        return value * s.number(np.arange(s.case.m) < kept(s.case.m))

    def averaged(value: Tracked, s: Site) -> Tracked:
        return dropped(value, s) * s.number(ratio(s.case.m))

    def smaller_m(counts: Array, case: Case, layer: int) -> Array:
        return counts * ratio(case.m)

    yield Fault(_CODE, text, at_head(dropped), samples=telling)
    taps = at_head(averaged)
    yield Fault(_CODE, text, taps, samples=telling)
    yield Fault(_CODE, text, taps, smaller_m, samples=telling)


def _lost_entries(side: Side, kept: Kept) -> Iterator[tuple[str, dict[Stage, Change]]]:
    def columns(value: Tracked, s: Site, *, start: int, first: bool) -> Tracked:
        """The loop begins at column `start`, and may be the first layer's alone."""
        n = value.value.shape[1]
        return value * s.number((np.arange(n) < start + kept(n - start)) | (first and s.layer > 0))

    def rows(value: Tracked, s: Site) -> Tracked:
        n = len(value.value)
        return value * s.number(np.arange(n)[:, None] < kept(n))

    for start in (1, 0):
        for first in (False, True):
            change = partial(columns, start=start, first=first)
            yield "the forward dot products leave out the inputs", {"theta": change}
            if side == "gradient":
                yield "the weights' gradient lacks the columns", {"gradient": change}
    if side == "gradient":
        yield "the backward dot products leave out the units", {"back-weights": rows}
        yield "a layer's gradient lacks the rows", {"gradient": rows}
        change = partial(columns, start=0, first=False)
        yield "no delta reaches the hidden units", {"back-weights": change}
