"""Complexities straight from the definition, and the data whose values are known."""

import itertools
from fractions import Fraction

import numpy as np

H8 = np.array([[-4, -3, -2, -1, 1, 2, 3, 4], [1, -4, 3, -2, 4, -1, -3, 2]]).T / 4
H8_RELU_R1 = Fraction(1669059153059, 4784556564480)


def plain_suprema(functions):
    return [
        max(sum(s * Fraction(x) for s, x in zip(signs, f, strict=True)) for f in functions)
        for signs in itertools.product((-1, 1), repeat=len(functions[0]))
    ]


def plain_complexity(functions):
    tops = plain_suprema(functions)
    return sum(tops) / len(tops) / len(functions[0])
