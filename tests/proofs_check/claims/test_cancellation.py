import pytest
import sympy as sp

from proofs_check.claims.cancellation import cancels

a, b = sp.symbols("a b", real=True)


@pytest.mark.parametrize(
    "zero",
    [
        1 / (1 + sp.exp(-a)) - sp.exp(a) / (1 + sp.exp(a)),
        (sp.exp(a) + sp.sin(b)) ** 2 - sp.exp(2 * a) - sp.sin(b) * (2 * sp.exp(a) + sp.sin(b)),
    ],
)
def test_an_identity_cancels_and_a_near_miss_does_not(zero):
    assert cancels(zero)
    assert not cancels(zero + b / 10**30)


def test_zero_over_zero_is_no_proof():
    zero = (a + 1) ** 2 - a**2 - 2 * a - 1
    assert not cancels(sp.Mul(zero, sp.Pow(2 * zero, -1), evaluate=False))


def test_a_root_is_not_confused_with_its_base():
    assert not cancels(sp.sqrt(a**2 + 1) - a**2 - 1)
