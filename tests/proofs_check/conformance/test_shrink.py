import numpy as np

from numeric.case import as_case
from numeric.objective import Objective
from proofs_check.conformance.shrink import shrink
from proofs_check.strategies.networks import Space, is_one_hot
from tests.support.networks import random_case

START = as_case(*random_case([5, 9, 4, 3], 17), Objective())


def test_only_what_the_failure_needs_is_left():
    case = shrink(START, lambda c: c.m >= 3 and c.lam > 0, Space(), Objective())
    assert (case.sizes, case.m) == ((1, 1), 3)
    assert not any(array.any() for array in (*case.thetas, case.X, case.Y))


def test_every_case_tried_is_valid_and_within_the_space():
    objective, space = Objective(output="softmax"), Space(depths=(2, 3), min_outputs=2)
    start = as_case(START.thetas, START.X, np.eye(3)[np.arange(17) % 3], 0.5, objective)

    def fails(case):
        as_case(case.thetas, case.X, case.Y, case.lam, objective)
        assert is_one_hot(case.Y)
        return True

    assert shrink(start, fails, space, objective).sizes == (1, 1, 2)


def test_a_case_that_alone_fails_is_kept():
    assert shrink(START, lambda case: False, Space(), Objective()) is START
