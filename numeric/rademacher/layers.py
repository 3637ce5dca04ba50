"""Exact complexities of network classes: B1, B2 and B3."""

import itertools
import math
from fractions import Fraction

from flint import fmpz_mat

from derivations.errors import InputError
from numeric.rademacher.exact import MOST_LONG_SUMS, MOST_POINTS, complexity, refuse_if_large
from numeric.rademacher.inputs import (
    Number,
    Table,
    as_radius,
    class_table,
    feature_table,
    rationals,
)

MOST_NORMALS = 2000


def exact_r0(H: Table, r0: Number) -> Fraction:
    """B1: the complexity of K_0."""
    table = feature_table(H)
    return layer_complexity(table.T if table.shape[1] else [[1] * len(table)], r0)


def layer_complexity(activated_functions: Table, r: Number) -> Fraction:
    """B2: the complexity of r absconv({1} and these functions)."""
    radius, table = as_radius(r), class_table(activated_functions)
    refuse_if_large(table.shape[1], 2 * len(table) + 2)
    rows = {*map(tuple, rationals(table)), (Fraction(1),) * table.shape[1]}
    return radius * complexity(rows | {tuple(-value for value in row) for row in rows})


def relu_generators(H: Table, r0: Number) -> list[tuple[Fraction, ...]]:
    """B3: finitely many members of K_0, before the ReLU, over which a layer is all of K_1.

    They are the corners of the pieces into which the points cut the l1 ball of weights.
    """
    radius, table = as_radius(r0), feature_table(H)
    n, d = table.shape
    if (n + d + 1) * (d + 1) > MOST_NORMALS or math.comb(n + d + 1, d) > MOST_NORMALS:
        raise InputError(
            f"The exact ReLU class on {n:,} points with {d:,} features is too large: the limit is "
            f"{MOST_NORMALS:,} normals, binom(n + d + 1, d), and as many entries in their table. "
            "Use lower_bounds and upper_bounds."
        )
    points = [[*row, Fraction(1)] for row in rationals(table)]
    planes = [_cleared(point) for point in points]
    planes += [[int(i == j) for j in range(d + 1)] for i in range(d + 1)]
    generators = set()
    for chosen in itertools.combinations(planes, d):
        basis, nullity = fmpz_mat([*chosen, [0] * (d + 1)]).nullspace()
        if nullity == 1:
            normal = [int(basis[j, 0]) for j in range(d + 1)]
            factor = radius / sum(map(abs, normal))
            values = [factor * sum(w * x for w, x in zip(normal, u, strict=True)) for u in points]
            generators |= {tuple(values), tuple(-value for value in values)}
    return sorted(generators)


def _cleared(point: list[Fraction]) -> list[int]:
    denominator = math.lcm(*(value.denominator for value in point))
    return [int(value * denominator) for value in point]


def exact_relu_r1(H: Table, r0: Number, r1: Number) -> Fraction:
    """B3: the complexity of K_1 for ReLU."""
    radius, (n, d) = as_radius(r1), feature_table(H).shape
    if n > MOST_POINTS or 4 * math.comb(n + d + 1, d) << n > MOST_LONG_SUMS:
        raise InputError(
            f"The exact ReLU value on {n:,} points with {d:,} features is too large: the limit is "
            f"2^n binom(n + d + 1, d) <= {MOST_LONG_SUMS // 4:,}. "
            "Use lower_bounds and upper_bounds."
        )
    activated = [[max(value, 0) for value in g] for g in relu_generators(H, r0)]
    return layer_complexity(activated, radius)
