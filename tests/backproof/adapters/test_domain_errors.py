"""Plain Python raises where NumPy gives inf or NaN. What raised tells that from a fault."""

import math
import math as maths
from math import log

import numpy as np
import pytest

from backproof.adapters.calling import call
from proofs_check.conformance.subject import CandidateError


def in_the_words_of_math(x):
    raise ValueError("math domain error")


def by_a_local_name(x):
    from math import sqrt as root

    return root(x - 1)


def after_many_calls(x):
    """The interpreter rewrites the instructions of a loop that runs often."""
    return [math.log1p(-n / 999) for n in range(1000)]


def over_several_lines(x):
    return 2 * math.log(
        max(x, 0.0),
    )


def is_arithmetic(function):
    with pytest.raises(CandidateError) as raised:
        call(function, 0.0)
    return raised.value.arithmetic


@pytest.mark.parametrize(
    "function",
    [
        math.log,
        lambda x: math.log(x),
        lambda x: -x * log(x if x < 1 else 1 - x),
        lambda x: maths.atanh(1 + x),
        lambda x: sum(math.log(h) for h in [x]),
        lambda x: math.sqrt(math.log(x)),
        lambda x: math.exp(1000 + x),
        lambda x: 1 / x,
        by_a_local_name,
        after_many_calls,
        over_several_lines,
    ],
)
def test_a_number_out_of_range_is_arithmetic(function):
    assert is_arithmetic(function)


@pytest.mark.parametrize(
    "function",
    [
        in_the_words_of_math,
        lambda x: np.dot(np.ones(2), np.ones(3) / math.sqrt(2)),
        lambda x: math.sqrt(2) * np.ones(2) + np.ones(3),
        lambda x: math.log(float("one")),
        lambda x: math.log(np.ones(2)),
        lambda x: np.ones(2).reshape(3),
    ],
)
def test_other_errors_are_not_whatever_they_say(function):
    assert not is_arithmetic(function)
