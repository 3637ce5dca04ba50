from fractions import Fraction as F
from itertools import pairwise

import pytest
import sympy as sp

from derivations import expressions
from derivations.errors import InputError
from derivations.symbols import t
from proofs_check.search import find_smallest
from proofs_check.strategies import classes

GRID = [F(i, 6) for i in range(-30, 31)]  # holds every joint


def steepest(function):
    return max(abs(function(b) - function(a)) / (b - a) for a, b in pairwise(GRID))


def drawn(strategy, count):
    values = []
    find_smallest(strategy, values.append, examples=count, seed=0)
    assert len(values) == count
    return values


def test_an_activation_knows_its_constants():
    for rho in drawn(classes.activations(lipschitz=2), 30):
        odd = steepest(lambda x, rho=rho: (rho(x) - rho(-x)) / 2)
        even = steepest(lambda x, rho=rho: (rho(x) + rho(-x)) / 2)
        assert rho.lipschitz == steepest(rho) <= 2
        assert rho.lipschitz_of_parts() == (odd, even)
        assert rho.peak(F(2)) == max(abs(rho(x)) for x in GRID if abs(x) <= 2)
        assert rho(0) == rho.at_zero


def test_a_printed_activation_reads_back():
    for rho in drawn(classes.activations(), 20):
        formula = expressions.activation(str(rho))
        assert all(formula.subs(t, sp.Rational(x)) == rho(x) for x in GRID[::7])


def test_tables_have_the_shapes_asked_for():
    tables = drawn(classes.feature_matrices(min_points=2, max_points=3, min_features=0), 80)
    assert {(len(H), len(H[0])) for H in tables} == {(n, d) for n in (2, 3) for d in (0, 1, 2)}
    for first, second in drawn(classes.class_pairs(), 20):
        assert len({len(f) for f in first + second}) == 1


def test_impossible_sizes_are_refused():
    with pytest.raises(InputError, match="from 1 to 0 points"):
        classes.function_classes(max_points=0)
