"""Printed text computes what SymPy says of the expression."""

import math

import pytest
import sympy as sp

from derivations.codegen.printer import function
from derivations.errors import InputError
from derivations.symbols import h, y
from tests.support.formula_text import run_formulas


def where(condition):
    return sp.Piecewise((h, condition), (-7, True))


@pytest.mark.parametrize(
    "expr",
    [
        *(h**power for power in (-5, -2, -1, 2, 3, 4, 5, sp.S.Half, -sp.S.Half, sp.pi, y, -y)),
        *(factor * h / y for factor in (1, -1, -sp.Rational(2, 3), sp.sqrt(2) + 1)),
        *(-1 / (h * y), 1 / (h * y), -h - y, h - 3 * (y + 1) * h, (h + y) ** 2 / (h - 9) ** 3),
        *(1 / (1 / h + y), sp.Integer(-2) * sp.exp(-h), 2**-h, abs(h - y), sp.Integer(3)),
        sp.sin(sp.exp(h)) * sp.exp(h) + sp.cos(sp.sin(sp.exp(h))),
        *map(where, [h < y, h <= y, h > y, h >= y, sp.Eq(h, y), sp.Ne(h, y)]),
        *map(where, [(h < 2) & (h > 1), (h > 2) | (h < 1), sp.ITE(h > 1, h > 2, h < y)]),
    ],
    ids=str,
)
def test_the_text_has_the_expressions_value(expr):
    f = run_formulas(function("f", [h, y], expr)).f
    for point in (0.5, 1.5, 2.5):
        assert f(point, 1.5) == pytest.approx(float(expr.subs({h: point, y: 1.5})), rel=1e-14)


def test_a_point_that_no_piece_covers_is_nan():
    f = run_formulas(function("f", [h], sp.Piecewise((1, h < 0), (2, h > 0)))).f
    assert (f(-1), f(1), math.isnan(f(0))) == (1, 2, True)


def test_each_call_is_made_once_and_small_powers_need_none():
    text = function("f", [h], sp.exp(h) * h**4 + sp.sin(sp.exp(h)))
    assert (text.count("exp("), text.count("power("), "operations: 5" in text) == (1, 0, True)


@pytest.mark.parametrize("constant", [sp.Integer(10) ** 400, sp.I])
def test_a_constant_that_no_float_holds_is_refused(constant):
    with pytest.raises(InputError, match="range of float64"):
        function("f", [h], constant * h)


def test_a_sign_costs_no_product_and_so_no_rounding():
    assert function("f", [h, y], -h * y).endswith("return -h*y\n")
