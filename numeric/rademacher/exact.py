"""Exact complexities, in integer arithmetic."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpz
from numpy.typing import NDArray

from derivations.errors import InputError
from numeric.rademacher.inputs import Number, Table, as_count, class_table, rational, rationals

MOST_POINTS = 20
MOST_SUMS = 2**28  # sign vectors times functions, while every sum fits in 64 bits
MOST_LONG_SUMS = 2**24  # the same, for each 1024 bits of a longer sum
MOST_STEPS = 2**25
BLOCK = 2**18


def sign_vectors(n: int) -> Iterator[tuple[int, ...]]:
    """Every sign vector, in the order of `suprema`."""
    return itertools.product((-1, 1), repeat=n)


def complexity(functions: Table) -> Fraction:
    """R(F) = E sup <s, f> / n. A float counts as the rational number that it is."""
    tops, denominator, n = _integer_suprema(functions)
    return Fraction(sum(tops), denominator * n * 2**n)


def suprema(functions: Table) -> list[Fraction]:
    """sup <s, f> for each s of `sign_vectors(n)`, not divided by n."""
    tops, denominator, _ = _integer_suprema(functions)
    return [Fraction(top, denominator) for top in tops]


def mean_absolute_sum(n: int) -> Fraction:
    """c_n = E |s_1 + ... + s_n| / n."""
    n = as_count(n, "n")
    return Fraction(int(fmpz.bin_uiui(n - 1, (n - 1) // 2)), 2 ** (n - 1))


def population_complexity(functions: Table, probabilities: Sequence[Number], n: int) -> Fraction:
    """R_n(F; nu), where nu gives point j of the support the chance `probabilities[j]`."""
    table, n = class_table(functions), as_count(n, "n")
    chances = [rational(p, "A probability") for p in probabilities]
    size = table.shape[1]
    if len(chances) != size or min(chances) < 0 or sum(chances) != 1:
        raise InputError(
            f"Give {size} probabilities, one for each point, none negative and with a sum of "
            "exactly 1. Write a tenth as Fraction(1, 10): the float 0.1 is not one."
        )
    states = sum(2**k * math.comb(size, k) * math.comb(n, k) for k in range(min(size, n) + 1))
    if states * size * (n + len(table)) > MOST_STEPS:
        raise InputError(
            f"The exact value for {n} draws from {size} points takes over {MOST_STEPS:,} steps. "
            "Use fewer of either."
        )
    (weights,), total = _integers([chances])
    rows, denominator = _integers(rationals(table))
    law = _signed_counts(weights, n)
    tops = (np.array(list(law), dtype=object) @ np.array(rows, dtype=object).T).max(axis=1)
    weighted = sum(top * weight for top, weight in zip(tops, law.values(), strict=True))
    return Fraction(weighted, denominator * n * (2 * total) ** n)


def _signed_counts(weights: list[int], n: int) -> dict[tuple[int, ...], int]:
    """The unnormalised law of the sum of the signs at each point, which decides every <s, f>."""
    law = {(0,) * len(weights): 1}
    for _ in range(n):
        following: dict[tuple[int, ...], int] = defaultdict(int)
        for counts, mass in law.items():
            for j, weight in enumerate(weights):
                for sign in (-1, 1):
                    following[(*counts[:j], counts[j] + sign, *counts[j + 1 :])] += mass * weight
        law = following
    return law


def refuse_if_large(n: int, functions: int, limit: int = MOST_SUMS) -> None:
    if n > MOST_POINTS or functions << n > limit:
        raise InputError(
            f"An exact value for {functions:,} functions on {n:,} points is too large: the limits "
            f"are n <= {MOST_POINTS} and, for numbers this long, 2^n x functions <= {limit:,}. "
            "Use fewer points or functions."
        )


def _integers(rows: list[list[Fraction]]) -> tuple[list[list[int]], int]:
    denominator = math.lcm(*{value.denominator for row in rows for value in row})
    scaled = [[x.numerator * (denominator // x.denominator) for x in row] for row in rows]
    return scaled, denominator


def _integer_suprema(functions: Table) -> tuple[list[int], int, int]:
    table = class_table(functions)
    count, n = table.shape
    refuse_if_large(n, count)
    rows, denominator = _integers(rationals(table))
    bits = max(sum(map(abs, row)) for row in rows).bit_length()
    if bits > 62:
        refuse_if_large(n, count, MOST_LONG_SUMS // (1 + bits // 1024))
    columns = np.array(rows, dtype=object if bits > 62 else np.int64).T
    split = n - min(n, max(1, BLOCK // count).bit_length() - 1)
    inner = signed_sums(columns[split:])
    tops = [(inner + outer).max(axis=1).tolist() for outer in signed_sums(columns[:split])]
    return list(itertools.chain.from_iterable(tops)), denominator, n


def signed_sums(rows: NDArray[Any]) -> NDArray[Any]:
    """s @ rows for each s of `sign_vectors`."""
    sums = np.zeros((1, rows.shape[1]), rows.dtype)
    for row in rows[::-1]:
        sums = np.concatenate([sums - row, sums + row])
    return sums
