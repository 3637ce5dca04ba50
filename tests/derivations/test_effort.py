import sys

import pytest
import sympy as sp

from derivations import expressions
from derivations.effort import limited_effort
from derivations.errors import InputError
from derivations.symbols import t
from numeric import pieces

pytestmark = pytest.mark.skipif(sys.gettrace() is not None, reason="a tracer lifts the limit")


def test_long_work_is_stopped_and_sympy_goes_on_working():
    with pytest.raises(InputError, match="The power is too much"), limited_effort("The power", 999):
        sp.expand((t + sp.sin(t) + 1) ** 500)
    assert sys.gettrace() is None
    assert sp.expand((t + 1) ** 2) == t**2 + 2 * t + 1


def test_only_sympys_own_errors_become_messages():
    with pytest.raises(KeyError), limited_effort("It"):
        raise KeyError
    with pytest.raises(InputError, match="makes SymPy fail"):
        expressions.activation("t/log1p(5e-324)")


def test_a_short_expression_that_keeps_sympy_busy_is_refused():
    text = "sqrt(tanh(" * 12 + "t" + "))" * 12
    with pytest.raises(InputError, match="too much work"):
        pieces.activation_source(text, "rho")


@pytest.mark.parametrize(
    ("text", "answer"), [("relu", True), ("3*t + abs(t)", True), ("elu", False)]
)
def test_homogeneity(text, answer):
    assert expressions.is_homogeneous(text) is answer
