import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import arb, ctx
from hypothesis import given, settings
from hypothesis import strategies as st

from derivations import expressions
from derivations.activations import ACTIVATIONS
from derivations.errors import InputError
from derivations.symbols import t
from numeric.enclosure.intervals import Interval
from numeric.lipschitz import analyse
from numeric.lipschitz.ranges import INF, Unsettled, range_over

# Found numerically, and rounded to nine decimals.
STEEP = {
    "mish": 1.088498161,
    "silu": 1.099839320,
    "gelu": 1.128904145,
    "gelu_tanh": 1.128993069,
    "hardswish": 1.5,
    "selu": 1.758099341,
}
BOUNDED = {"sigmoid", "tanh", "softsign", "hardtanh", "sin"}
BUMP = "tanh(t) + exp(-10**6*(t-50)**2)/100"


def plain(text):
    """The definition in mpmath, which shares nothing with the analysis."""
    function = sp.lambdify(t, expressions.activation(text), "mpmath")
    return lambda x: function(mpmath.mpf(Fraction(x).numerator) / Fraction(x).denominator)


@pytest.mark.slow
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_every_built_in_is_decided_narrowly(name):
    analysis = analyse(name)
    for constant in (analysis.lipschitz, analysis.odd, analysis.even, analysis.at_zero):
        assert 0 <= constant.high - constant.low < 1e-11
    if name in STEEP:
        assert analysis.lipschitz.distance(STEEP[name]) <= 5e-10
        assert (analysis.r1, analysis.rescaling) == ("refuted", analysis.lipschitz.high)
    else:
        exact = 0.25 if name == "sigmoid" else 1.0
        assert analysis.lipschitz == Interval(exact, exact)
        assert (analysis.r1, analysis.rescaling) == ("holds", None)
    assert analysis.r2 == "holds"
    assert analysis.bounded == ("holds" if name in BOUNDED else "refuted")
    assert analysis.dominated_verdict.status == (
        "refuted" if name in ("softplus", "selu") else "holds"
    )


@pytest.mark.parametrize(
    ("text", "odd", "even"),
    [
        ("relu", 0.5, 0.5),
        ("tanh", 1, 0),
        ("sigmoid", 0.25, 0),
        ("softplus", 0.5, 0.5),
        ("max(t, t/4)", 0.625, 0.375),
        ("sqrt(t**2)", 0, 1),
        ("min(tanh(t), 1/2)", 1, 0.375),
    ],
)
def test_parts_are_exact(text, odd, even):
    assert (analyse(text).odd, analyse(text).even) == (Interval(odd, odd), Interval(even, even))


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        *STEEP,
        BUMP,
        "tanh(t)/2 + exp(-10**12*(t + 12345.678)**2)/10**5",
        "t/2 if t < pi else t/2 + 1e-30",
        "0 if t < 0 else (1 if t <= 0 else 0)",
        "t if t < 10**40 else 2*t - 10**40",
        "1/(t - 0.3)/10**30",
        "(1 + 1e-20)*softplus(t)",
        "sin(1000*t)/999",
        *("sign(t)", "log(t)", "sqrt(t)", "sqrt(abs(t))", "t**2", "t**2/10**9", "sin(t**2)"),
    ],
)
def test_a_refutation_has_two_points_that_show_it(text):
    analysis, rho = analyse(text), plain(text)
    assert analysis.r1 == "refuted"
    first, second = analysis.r1_verdict.witness.points
    with mpmath.workprec(2000):
        assert abs(rho(second) - rho(first)) > mpmath.mpmathify(second - first) > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "log(t - 3)/10**9 if t < -5 else 0",  # a bounded slope, of a formula that has no value
        "sqrt(1 - t**2)**3/10",
        "sqrt(1 + t**2) + t/10**12",
        "sqrt(1 + t**2) - t/10**12",
        "(t + sqrt(t**2*(1 + 1/10**12) + 4))/2",
        "relu(-atan(2*(t + 50)))",
        "relu(tanh(t)*atan(t - 50))",
        "sin(t)/t",
        "t/2 if t < 1 else t/2 + exp(-10**6)",
        "tanh(t)/2 + exp(-(t - 10**200)**2*10**6)",
        "0 if sin(t) < 1 - 1e-40 else 1e-9",
        "t/2 + 1e-300*sin(exp(t))",
    ],
)
def test_a_hidden_fault_never_holds(text):
    assert analyse(text).r1 != "holds"
    assert analyse(text).lipschitz.high > 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        *("0", "atan(t)", "sin(t + 1)", "log(cosh(t))", "log(1 + t**2)", "t - tanh(t)"),
        *("gelu(t)/1.129", "min(t**2, 2)/3", "sign(t)*log(1 + abs(t))", "softplus(t*sqrt(2))/2"),
        *("sqrt(1 + t**2)", "(t + sqrt(t**2 + 4))/2", "relu(atan(t))", "abs(t*erf(t - 1))/2"),
    ],
)
def test_expressions_that_satisfy_r1(text):
    assert analyse(text).r1 == "holds"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        ("2", ("refuted", "refuted", "refuted")),
        ("cos(t)", ("holds", "holds", "holds")),
        ("sign(t)", ("holds", "holds", "holds")),
        ("0 if t < 3 else (4 if t <= 3 else 0)", ("holds", "refuted", "refuted")),
        (BUMP, ("holds", "refuted", "holds")),
        ("sin(t)/t", ("undecided", "undecided", "undecided")),
    ],
)
def test_r2_and_the_two_bounds(text, statuses):
    analysis = analyse(text)
    assert (analysis.r2, analysis.bounded, analysis.dominated_verdict.status) == statuses


def test_values():
    assert analyse("relu").value(Fraction(3, 4)) == Interval(0.75, 0.75)
    assert analyse("softplus").at_zero.distance(math.log(2)) == 0
    assert not analyse("log(t)").value(-1.0).is_finite()
    with pytest.raises(InputError, match="finite"):
        analyse("relu").value(math.nan)


@pytest.mark.slow
@pytest.mark.parametrize("count", [20, 3000])
@pytest.mark.parametrize("text", ["relu", "sigmoid", "selu", "sin", "-silu(-t)", "t*exp(-t**2)"])
def test_peak_is_above_a_fine_grid_and_close_to_it(text, count):
    radii = np.random.default_rng(0).uniform(0, 6, count)
    grid = np.union1d(np.linspace(0, 6, 6001), radii)
    rho = sp.lambdify(t, expressions.activation(text), "numpy")
    seen = np.maximum.accumulate(np.maximum(abs(rho(grid)), abs(rho(-grid))))
    seen = seen[np.searchsorted(grid, radii)]
    peak = analyse(text).peak(radii)
    assert (peak >= seen - 1e-15).all()
    assert (peak <= seen + (1e-6 if count == 20 else 2e-2)).all()


def test_peak_at_the_edges():
    assert analyse("relu").peak([[0, 1], [1e300, np.inf]]).tolist() == [[0, 1], [1e300, np.inf]]
    assert analyse("tanh").peak([np.inf]).tolist() == [1]
    assert analyse("tanh").peak([]).shape == (0,)
    assert analyse(BUMP).peak([49, 1000]) == pytest.approx([1, 1.01])
    assert analyse("0 if t < 3 else (4 if t <= 3 else 0)").peak([2, 3]).tolist() == [0, 4]
    assert analyse("max(t, tanh(t))").peak([0, 2]).tolist() == [np.inf, np.inf]
    assert analyse("1/(t - 1)").peak([2]).tolist() == [np.inf]
    with pytest.raises(InputError, match="radius"):
        analyse("relu").peak([-1])


FUNCTIONS = (sp.exp, sp.log, sp.tanh, sp.cosh, sp.sinh, sp.erf, sp.erfc, sp.atan, sp.sin, sp.sqrt)
formulas = st.recursive(
    st.sampled_from([t, -t, t - 3, t / 3, 1 + sp.exp(t), sp.exp(-t), sp.Rational(-3, 2)]),
    lambda inner: (
        st.builds(sp.Add, inner, inner)
        | st.builds(sp.Mul, inner, inner)
        | st.builds(sp.Pow, inner, st.sampled_from([-2, -1, 2, 3]))
        | st.builds(lambda function, x: function(x), st.sampled_from(FUNCTIONS), inner)
    ),
    max_leaves=4,
)


@pytest.mark.slow
@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(formulas, st.sampled_from([1, 2, 5]), st.booleans())
def test_a_range_holds_the_values(formula, start, is_tail):
    with ctx.workprec(192):
        try:
            low, high, *_ = range_over(formula, arb(start), INF if is_tail else arb(start + 2))
        except Unsettled:
            return
    if formula.count(sp.exp) + formula.count(sp.cosh) + formula.count(sp.sinh) > 2:
        offsets = (0,)  # a tower of exponentials is beyond mpmath further out
    else:
        offsets = (0, 0.5, 1, 2, *(5, 12) * is_tail)
    function = sp.lambdify(t, formula, "mpmath")
    for offset in offsets:
        with mpmath.workprec(300):
            value = float(function(mpmath.mpf(start + offset)))
        slack = 1e-14 * min(abs(value), 1e300) + 1e-80
        assert float(low) - slack <= value <= float(high) + slack


@pytest.mark.parametrize(
    ("text", "constant"),
    [
        ("softplus(t + 1/3)", 1),
        ("tanh(t - 3)", 1),
        ("sigmoid(4*t + 7)", 1),
    ],
)
def test_a_shift_keeps_a_slope_that_touches_one_decided(text, constant):
    analysis = analyse(text)
    assert analysis.r1 == "holds"
    assert analysis.lipschitz.low == analysis.lipschitz.high == constant


def test_a_shifted_violation_is_found_where_it_is():
    witness = analyse("tanh(2*t - 1554)").r1_verdict.witness
    assert all(abs(point - 777) <= 1 for point in witness.points)


def test_the_tail_of_a_quotient_by_cosh_is_bounded():
    # The slope is sech(t) (cos t - sin t tanh t) / 2, largest at 0.
    lipschitz = analyse("sin(t)/cosh(t)/2").lipschitz
    assert lipschitz.low <= 0.5 <= lipschitz.high < 0.5 + 1e-9
