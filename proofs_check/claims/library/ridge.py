"""Ridge regression, equation (5''''): the squared loss on one linear layer."""

from collections.abc import Iterator
from fractions import Fraction

import sympy as sp
from hypothesis import strategies as st

from derivations.activations import ACTIVATIONS
from derivations.losses import LOSSES
from derivations.symbols import lam
from derivations.written_out import Expanded, logit
from proofs_check.claims.claim import claim, provided
from proofs_check.claims.relations import AtMost, Equal, Relation

Samples = list[list[int]]

# Each row is one sample's inputs, then its label.
samples = st.integers(2, 4).flatmap(
    lambda n: st.lists(st.lists(st.integers(-4, 4), min_size=n, max_size=n), min_size=1, max_size=5)
)
strengths = st.fractions(0, 8, max_denominator=8)


def ridge(inputs: int, outputs: int, m: int) -> Expanded:
    return Expanded(
        (inputs, outputs), m, output=ACTIVATIONS["identity"], distance=LOSSES["squared"]
    )


def normal_equations(X: sp.Matrix, Y: sp.Matrix, strength: sp.Expr) -> tuple[sp.Matrix, sp.Matrix]:
    """G and C of Theta G = C, where samples are columns and the intercept is not penalised."""
    A = sp.ones(1, X.cols).col_join(X)
    return A * A.T + strength * sp.diag(0, sp.eye(X.rows)), Y * A.T


@claim(
    "ridge/normal-equations",
    evidence="symbolic",
    cases=[{"net": ridge(*shape)} for shape in [(1, 1, 1), (2, 1, 4), (3, 2, 3)]],
)
def gradient_vanishes(net: Expanded) -> Iterator[Relation]:
    """The gradient is (Theta G - C)/m, so it vanishes where the normal equations Theta G = C
    hold. G is A A^T plus lam on its diagonal, the intercept's entry excepted, and C is Y A^T."""
    G, C = normal_equations(net.X, net.Y, lam)
    (theta,), (gradient,) = net.thetas, net.gradient
    yield from map(Equal, gradient.replace(logit, sp.Id), (theta * G - C) / net.m)


@claim(
    "ridge/weights-shrink",
    evidence="exact",
    given={"rows": samples, "strength": strengths, "increase": strengths},
)
def weights_shrink(rows: Samples, strength: Fraction, increase: Fraction) -> Relation:
    """Where the normal equations have one solution, the norm of its weights, the intercept left
    out, does not grow with lam."""
    data = sp.Matrix(rows).T

    def squared_norm(strength: Fraction) -> sp.Expr:
        G, C = normal_equations(data[:-1, :], data[-1:, :], sp.Rational(strength))
        provided(G.det() != 0)
        return sum(weight**2 for weight in G.solve(C.T)[1:])

    provided(increase > 0)
    return AtMost(squared_norm(strength + increase), squared_norm(strength))
