import sys
from functools import partial

import pytest
import sympy as sp

from derivations import expressions
from derivations.effort import limited_effort
from derivations.errors import InputError
from derivations.symbols import t
from numeric import pieces
from numeric.lipschitz import analysis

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


@pytest.mark.slow
def test_a_short_expression_that_keeps_sympy_busy_is_refused():
    text = "sqrt(tanh(" * 12 + "t" + "))" * 12
    with pytest.raises(InputError, match="too much work"):
        pieces.activation_source(text, "rho")


@pytest.mark.parametrize("text", ["(0.54*t)**0.7654321", "t*exp(0.7654321*log(54))"])
def test_a_root_with_millions_of_digits_is_refused(text):
    with pytest.raises(InputError, match="round the exponent"):
        expressions.activation(text)


@pytest.mark.parametrize("text", ["t**0.7654321", "(10*t)**0.7654321", "(0.54*t)**1.702"])
def test_other_fractional_powers_are_read(text):
    assert float(expressions.activation(text).subs(t, 1)) == pytest.approx(eval(text, {"t": 1}))


def test_the_analysis_of_an_activation_is_limited_too(monkeypatch):
    monkeypatch.setattr(analysis, "limited_effort", partial(limited_effort, calls=9))
    with pytest.raises(InputError, match="too much work"):
        assert analysis.Analysis(sp.tanh(t / 7)).r1


@pytest.mark.parametrize(
    ("text", "answer"), [("relu", True), ("3*t + abs(t)", True), ("elu", False)]
)
def test_homogeneity(text, answer):
    assert expressions.is_homogeneous(text) is answer
