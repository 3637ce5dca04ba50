"""Distributions on a few points, whose samples can all be listed with their exact chances."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import combinations_with_replacement

from hypothesis import strategies as st

from proofs_check.claims.claim import claim

Law = tuple[Fraction, ...]
Sample = tuple[int, ...]

true_claim = partial(claim, evidence="exact", examples=40)

deltas = st.sampled_from([Fraction(1, 2), Fraction(1, 10), Fraction(3, 4), Fraction(1, 50)])


def laws(points: int) -> st.SearchStrategy[Law]:
    masses = st.tuples(*[st.integers(1, 4)] * points)
    return masses.map(lambda drawn: tuple(Fraction(mass, sum(drawn)) for mass in drawn))


def samples(law: Sequence[Fraction], n: int) -> Iterator[tuple[Sample, Fraction]]:
    """Each sample of n points up to their order, and its chance."""
    for sample in combinations_with_replacement(range(len(law)), n):
        orders = Fraction(
            math.factorial(n), math.prod(map(math.factorial, Counter(sample).values()))
        )
        yield sample, orders * math.prod(law[point] for point in sample)


def mean(law: Sequence[Fraction], n: int, value: Callable[[Sample], Fraction | bool]) -> Fraction:
    """Over all samples of n points. Of an event, it is the chance."""
    return sum((chance * value(sample) for sample, chance in samples(law, n)), Fraction(0))
