"""The inputs to try: every number of a 16-bit type, and a search of the wider ones."""

import numpy as np

from numeric.case import Array
from numeric.rounding import Allowance, Precision
from proofs_check.single_function.records import Batch
from proofs_check.single_function.targets import Target, evaluate

SOFTMAX_WIDTHS = (2, 3, 17)


def batches(target: Target, precision: Precision, rng: np.random.Generator) -> list[Batch]:
    """Shuffled, without the inputs at which the target is undefined or too large for the type."""
    if target.family == "softmax":
        drawn = [_logit_rows(width, precision, rng) for width in SOFTMAX_WIDTHS]
    else:
        drawn = [_pairs(target, precision, rng)]
    kept = []
    for batch in drawn:
        value = evaluate(target, batch, precision, Allowance.STABLE).parts["value"]
        kept.append(batch[rng.permutation(np.flatnonzero(value.size < precision.largest))])
    return kept


def complexity(batch: Batch) -> Array:
    """Low for inputs that are easy to read: small integers, then halves, and so on."""
    numbers = np.hstack([batch.x, batch.y])
    places = np.full(numbers.shape, 12.0)
    with np.errstate(all="ignore"):
        for count in range(11, -1, -1):
            places[np.ldexp(numbers, count) % 1 == 0] = count
        size = abs(np.log2(np.where(numbers == 0, 1, abs(numbers)))) + (numbers != 0) / 4
    return np.asarray((8 * places + size + (numbers < 0) / 1024).sum(axis=1))


def thinned(batch: Batch, count: int) -> Batch:
    """At most `count` rows of a shuffled batch: the simplest ones, and as many at random."""
    if len(batch) <= count:
        return batch
    simplest = np.argsort(complexity(batch), kind="stable")[: count // 2]
    return batch[np.union1d(simplest, np.arange(count // 2))]


def _held(numbers: Array, precision: Precision) -> Array:
    numbers = precision.round(numbers)
    return np.unique(numbers[abs(numbers) <= precision.largest]) + 0.0


def spacing(numbers: Array, precision: Precision) -> Array:
    """The unit in the last place of each number."""
    exponent = np.where(numbers == 0, precision.min_exponent, np.frexp(numbers)[1] - 1)
    return np.ldexp(2 * precision.u, np.maximum(exponent, precision.min_exponent))


@np.errstate(all="ignore")
def _numbers(target: Target, precision: Precision, rng: np.random.Generator) -> Array:
    exponents = np.arange(precision.min_exponent - precision.digits + 1, 2 - precision.min_exponent)
    if precision.digits <= 16:
        mantissas = np.arange(1, 2, 2 * precision.u)
        sizes = np.append(np.ldexp(mantissas, exponents[:, None]), 0)
        return _held(np.concatenate([sizes, -sizes]), precision)
    limits = np.array([precision.largest, precision.underflow, precision.u, np.sqrt(precision.u)])
    # Where code changes its formula, and where exp, squares and cubes leave the type's range.
    thresholds = precision.round(
        np.concatenate(
            [
                np.arange(0, 40, 0.25),
                np.arange(40, 130),
                np.arange(700, 750),
                np.arange(150, 1001, 50),
                np.arange(1, 40) / 10,
                10.0 ** np.arange(-20, 21),
                np.ldexp(1.0, np.arange(-64, 65)),
                np.abs(target.constants),
                *(limits ** (1 / n) for n in (1, 2, 3)),
                *(abs(np.log(limits)) / n for n in (1, 2)),
            ]
        )
    )
    step = spacing(thresholds, precision)
    sizes = np.concatenate(
        [
            *(thresholds + n * step for n in (-1, -0.5, 0, 1)),
            np.ldexp(rng.uniform(1, 2, 2048), np.resize(exponents, 2048)),
            np.ldexp(rng.uniform(1, 2, len(exponents)), exponents),
            2 ** rng.uniform(-60, 30, 3000),
            np.arange(0, 8, 1 / 64),
            1 - 2 ** rng.uniform(-precision.digits, -1, 300),
            *(rng.uniform(0, reach, 2000) for reach in (1, 8, 40, 800)),
        ]
    )
    return _held(np.concatenate([sizes, -sizes]), precision)


def _pairs(target: Target, precision: Precision, rng: np.random.Generator) -> Batch:
    x = _numbers(target, precision, rng)
    if target.family == "activation":
        return Batch(x[:, None], np.zeros((len(x), 1)))
    labels = target.labels
    ties = [
        _held(y + np.arange(-2, 3) * spacing(np.array(y), precision), precision) for y in labels
    ]
    xs = [np.union1d(x, tie) for tie in ties]
    ys = [np.full(len(column), label) for column, label in zip(xs, labels, strict=True)]
    return Batch(np.concatenate(xs)[:, None], np.concatenate(ys)[:, None])


@np.errstate(all="ignore")
def _logit_rows(width: int, precision: Precision, rng: np.random.Generator) -> Batch:
    """Logits of every scale, with ties, with one that stands out, and with a common offset."""
    count = 6000 // width
    scales = np.append(0, 10.0 ** np.arange(0, min(np.log10(precision.largest / 8), 38)))
    small = rng.integers(-2, 3, (count, width)).astype(float)
    single = np.eye(width)[rng.integers(width, size=count)]
    rows = [
        small,
        rng.normal(size=(count, width)) * 2 ** rng.uniform(-6, 7, (count, 1)),
        single * rng.integers(-120, 121, (count, 1)),
        small * rng.choice(scales, (count, 1)),
        small * rng.integers(2, size=(count, 1)) + rng.choice([*scales, *-scales], (count, 1)),
    ]
    x = precision.round(np.vstack(rows)) + 0.0
    both = np.unique(np.hstack([x, np.eye(width)[rng.integers(width, size=len(x))]]), axis=0)
    return Batch(both[:, :width], both[:, width:])
