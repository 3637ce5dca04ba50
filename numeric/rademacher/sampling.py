"""Signed sums over all sign vectors or over drawn ones, a block at a time."""

from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np

from derivations import bounds
from numeric.enclosure.intervals import Interval
from numeric.rademacher.inputs import (
    Array,
    Number,
    Progress,
    Table,
    as_count,
    as_delta,
    class_table,
    floats,
    unwatched,
)
from numeric.rademacher.outward import TINY, at_most, down, gamma, up

ENUMERATED_UP_TO = 20
BLOCK_ENTRIES = 2**21
BATCH_ENTRIES = 2**23
MOST_IN_BATCH = 4096


def row_blocks(n: int, columns: int) -> list[slice]:
    rows = min(512, max(ENUMERATED_UP_TO, BLOCK_ENTRIES // max(columns, 1)))
    return [slice(start, min(n, start + rows)) for start in range(0, n, rows)]


def drawn_signs(rng: np.random.Generator, vectors: int, n: int) -> Array:
    bits = np.unpackbits(rng.integers(0, 256, (vectors, -(-n // 8)), np.uint8), axis=1, count=n)
    return (2 * bits.view(np.int8) - 1).astype(np.float64)


def numbered_signs(start: int, stop: int, n: int) -> Array:
    """The first 2^(n-1) of these hold one of each pair s, -s."""
    return np.asarray(1.0 - 2 * (np.arange(start, stop)[:, None] >> np.arange(n) & 1))


def batches_of_sums(
    values: Callable[[slice], Array],
    shape: tuple[int, int],
    trials: int | None,
    seed: int,
    progress: Progress = unwatched,
) -> Iterator[Array]:
    """s @ A for `trials` drawn sign vectors, or for one of each pair s, -s if that is None.

    A has this `shape`, and is never held whole: `values` gives a block of its rows.
    """
    n, columns = shape
    total = 2 ** (n - 1) if trials is None else trials
    rng = np.random.default_rng(as_count(seed, "The seed", 0))
    blocks, size = row_blocks(n, columns), max(1, min(MOST_IN_BATCH, BATCH_ENTRIES // columns))
    whole = values(blocks[0]) if len(blocks) == 1 else None
    for start in range(0, total, size):
        vectors = min(size, total - start)
        sums = None
        for block in blocks:
            rows = values(block) if whole is None else whole
            if trials is None:
                part = numbered_signs(start, start + vectors, n) @ rows
            else:
                part = drawn_signs(rng, vectors, len(rows)) @ rows
            sums = part if sums is None else np.add(sums, part, out=sums)
            progress(vectors / total / len(blocks))
        assert sums is not None
        yield sums


def sampling_slack(v: Number, trials: int, delta: Number) -> float:
    """How far a mean of `trials` suprema strays to one given side, except with chance `delta`.

    `v` bounds the sum over the points of the largest f(x_i)^2.
    """
    values = {bounds.v: v, bounds.trials: as_count(trials, "trials"), bounds.delta: as_delta(delta)}
    return at_most(bounds.SAMPLING_SLACK, values)


def sampled_complexity(
    functions: Table,
    trials: int = 2000,
    delta: Number = 0.01,
    seed: int = 0,
    *,
    progress: Progress = unwatched,
) -> Interval[float]:
    """An interval that holds R(F) with probability at least 1 - delta over the drawn signs."""
    values, trials = floats(class_table(functions)), as_count(trials, "trials")
    count, n = values.shape
    # Subtracting one function from all leaves R(F) as it is, and narrows the interval.
    high, low = values.max(axis=0), values.min(axis=0)
    centre, size = (high + low) / 2, np.maximum(high, -low)
    reach = np.maximum(high - centre, centre - low) + gamma(2) * size
    v = float(reach @ reach) * (1 + gamma(n)) + TINY
    slack = sampling_slack(v, trials, as_delta(delta) / 2)
    batches = batches_of_sums(
        lambda block: (values[:, block] - centre[block]).T, (n, count), trials, seed, progress
    )
    mean = Fraction(sum(float(sums.max(axis=1).sum()) for sums in batches)) / trials
    error = Fraction(slack) + Fraction(gamma(n + trials) * float(size.sum()) + TINY)
    return Interval(max(0.0, down((mean - error) / n)), max(0.0, up((mean + error) / n)))
