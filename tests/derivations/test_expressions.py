import math

import pytest
import sympy as sp

from derivations import expressions
from derivations.codegen.printer import function
from derivations.errors import InputError
from derivations.stable import stabilise, unfold
from derivations.symbols import t
from derivations.syntax import arithmetic

MEANINGS = {
    "t/sqrt(1 + t**2)": lambda x: x / math.hypot(1, x),
    "min(max(t, 0), 1.5)": lambda x: min(max(x, 0), 1.5),
    "t if -1 < t <= 1 else sign(t)": lambda x: min(max(x, -1), 1),
    "where((t < 0) | (t > 1), 0, t)": lambda x: x * (0 <= x <= 1),
    "Piecewise((expm1(t), t < 0), (log1p(t), True))": lambda x: (
        math.expm1(x) if x < 0 else math.log1p(x)
    ),
    "t*sigmoid(1.702*t) - e**t/pi": lambda x: (
        x / (1 + math.exp(-1.702 * x)) - math.exp(x) / math.pi
    ),
    "abs(abs(t) - 1) + log(1 + exp(t))": lambda x: abs(abs(x) - 1) + math.log(1 + math.exp(x)),
}


@pytest.mark.parametrize("text", MEANINGS)
def test_an_expression_and_its_stable_form_mean_what_python_means(text):
    definition = expressions.activation(text)
    for form in (definition, unfold(stabilise(definition))):
        for x in (-2.0, -0.25, 0.5, 3.0):
            assert float(form.subs(t, x)) == pytest.approx(MEANINGS[text](x), rel=1e-13)


REFUSED = [
    ("9**9**9**9", "exponent"),
    ("exp(exp(exp(exp(9))))", "range of float64"),
    ("t*exp(700)*exp(700)", "range of float64"),
    ("(((9**99)**99)**99)*t", "too many digits"),
    ("(" * 1000 + "t" + ")" * 1000, "longer than"),
    ("(" * 400 + "t" + ")" * 400, "parentheses"),
    ("-" * 900 + "t", "nested"),
    ("mish(" * 12 + "t" + ")" * 12, "operations"),
    ("abs(" * 15 + "t" + " - 1)" * 15, "too many conditions"),
    ("hardtanh(2*" * 15 + "t" + ")" * 15, "too many conditions"),
    ("t.__class__", "attributes"),
    ("np.tanh(t)", "tanh with no prefix"),
    ("open('file')", "not allowed"),
    ("[t for t in t]", "not allowed"),
    ("t^2", r"a\*\*b"),
    ("t +", "as in Python"),
    ("", "as in Python"),
    ("t/0", "finite real"),
    ("t if 1/0 > t else 0", "finite real"),
    ("t if t == 0 else 1", "not a condition"),
    ("Piecewise((t, t < 0))", "covers every number"),
    ("max(t)", "2 argument"),
    ("2*x", "Unknown variable 'x'"),
    ("sofplus(t)", "Did you mean 'softplus'"),
    ("sigmod", "Did you mean 'sigmoid'"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("text", "reason"), REFUSED, ids=[text[:24] for text, _ in REFUSED])
def test_a_bad_expression_gets_one_short_error(text, reason):
    with pytest.raises(InputError, match=reason) as caught:
        expressions.activation(text)
    assert len(str(caught.value)) < 400


def test_a_slope_too_large_to_print_is_refused():
    with pytest.raises(InputError, match="range of float64"):
        function("slope", [t], sp.diff(expressions.activation("1e200*sin(1e200*t)"), t))


def test_arithmetic_is_nan_where_undefined():
    assert arithmetic("lam/(2*m)", lam=3.0, m=4) == 0.375
    assert math.isnan(arithmetic("1/lam", lam=0.0))
    assert math.isnan(arithmetic("9**9**9**9"))


def test_a_spelling_that_python_warns_of_is_read_in_silence(recwarn):
    assert expressions.activation("1if t > 0 else 2").subs(t, 1) == 1
    assert not recwarn


def test_a_vast_name_is_cut_short_in_the_message():
    with pytest.raises(InputError, match=r"Unknown activation.*Choose from") as caught:
        expressions.activation("x" * 9000)
    assert len(str(caught.value)) < 2000
