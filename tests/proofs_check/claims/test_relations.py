import math
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from flint import arb

from derivations.errors import InputError
from numeric.enclosure.intervals import Interval
from proofs_check.claims.relations import AtMost, Equal, Within

t, s = sp.symbols("t s", real=True)
z, (A, B) = sp.Symbol("z"), sp.symbols("A B", commutative=False)
rho = sp.Function("rho")
SOFTPLUS = sp.log(1 + sp.exp(t))
UNIT = Interval(np.zeros(2), np.ones(2))

TRUE = [
    Equal(Fraction(1, 2), 0.5),
    Equal(sp.sqrt(2) * sp.sqrt(3), sp.sqrt(6)),
    Equal(sp.tanh(t), 2 / (1 + sp.exp(-2 * t)) - 1),
    Equal(SOFTPLUS, sp.Piecewise((t + sp.log(1 + sp.exp(-t)), t > 0), (SOFTPLUS, True))),
    Equal(sp.Piecewise((t - s, t > s), (s - t, True)), sp.Abs(s - t)),
    Equal(sp.Piecewise((t, t > 0), (0, True)), sp.Piecewise((t, t >= 0), (0, True))),
    AtMost(Fraction(1, 3), Fraction(1, 3)),
    AtMost(sp.log(4), 2 * sp.log(2)),
    AtMost(2 * s * t, s**2 + t**2),
    AtMost(Interval(0.0, 1.0), np.float32(1)),
    AtMost(arb(1) / 3, 0.34),
    AtMost(1, math.inf),
    AtMost(-math.inf, math.inf),
    Within([0.5, 1.25], UNIT, 0.25),
]
FALSE = [
    Equal(Fraction(1, 10), 0.1),
    Equal(1 + Fraction(1, 10**200), 1),
    Equal(SOFTPLUS, t + sp.log(1 + sp.exp(t))),
    Equal(sp.Piecewise((1, t > 0), (0, True)), sp.Piecewise((1, t >= 0), (0, True))),
    Equal(rho(s + t), rho(s) + rho(t)),
    Equal(Interval(0.0, 1.0), 2),
    AtMost(sp.pi, 3),
    AtMost(t, t**2),
    AtMost(Interval(1.0, 2.0), 0.5),
    Within([0.5, 1.26], UNIT, 0.25),
    Within([0.5, math.nan], UNIT, 0.25),
    Within([0.5], UNIT),
]
UNDECIDED = [
    Equal(Interval(0.0, 1.0), 0.5),
    Equal(sp.Piecewise((1, (t > 7) & (t < 8)), (0, True)), 0),  # false where no trial looks
    Equal(sp.Piecewise((1, sp.Eq(t, 7)), (0, True)), 0),
    Equal(sp.log(t**2), 2 * sp.log(t)),
    AtMost(Interval(0.0, 2.0), 1),
    AtMost(arb("nan"), 1),
    AtMost(arb("nan"), math.inf),
    AtMost(math.nan, 1),
    AtMost(t, 1000),
    AtMost(math.inf, math.inf),  # two overflows
    Equal(math.inf, math.inf),
    Equal(abs(z) ** 2, z**2),  # false at z = i
    Equal(A * B, B * A),
    Equal(sp.Sum(abs(t), (t, -1, 1)), 0),
    Equal(sp.Sum(abs(t**2 - 2), (t, 0, 2)) ** 2, sp.Sum(t**2 - 2, (t, 0, 2)) ** 2),
    Within(0.0, Interval(-math.inf, math.inf)),
    Within([0.5, 9.0], UNIT, math.inf),
]


@pytest.mark.parametrize(
    ("relation", "truth"),
    [
        *((relation, True) for relation in TRUE),
        *((relation, False) for relation in FALSE),
        *((relation, None) for relation in UNDECIDED),
    ],
    ids=str,
)
def test_a_relation_is_true_or_false_only_when_certain(relation, truth):
    assert relation.decide().truth is truth


def test_a_witness_keeps_to_the_assumptions_of_its_symbols():
    p = sp.Symbol("p", positive=True)
    assert AtMost(p, p**2).decide().witness == {"p": Fraction(1, 2)}


def test_the_ratio_is_left_over_right():
    assert AtMost(Fraction(3, 8), Interval(0.5, 0.75)).decide().ratio == 0.75
    assert Within([0.5, 1.125], UNIT, 0.25).decide().ratio == 0.5


def test_a_relation_cannot_be_asserted():
    with pytest.raises(TypeError, match="undecided"):
        bool(AtMost(2, 1))


def test_text_is_never_evaluated():
    with pytest.raises(InputError, match="Cannot compare"):
        Equal("1 + 1", 2).decide()
