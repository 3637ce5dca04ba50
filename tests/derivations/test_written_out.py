"""The written-out objective and both of its gradients, at one point, against a plain network."""

import numpy as np
import pytest
import sympy as sp

from derivations.losses import LOSSES, SOFTMAX_LOSSES
from derivations.network import REDUCTIONS
from derivations.symbols import lam, t
from derivations.written_out import Expanded, logit, name_units, rho, rho_slope
from proofs_check.claims.library.recurrence import by_the_reverse_pass
from tests.support.plain_network import assert_follows, random_problem, softmax

SOFTMAX = {"output": None, "distance": SOFTMAX_LOSSES["cross-entropy"]}


def at(problem, expanded, *expressions):
    """The expressions' values, with rho = sin and lambda = 0.7."""
    thetas, X, Y = problem
    symbols = [entry for each in (*expanded.thetas, expanded.X, expanded.Y) for entry in each]
    values = [entry for each in (*thetas, X.T, Y.T) for entry in each.ravel()]
    modules = [{"rho": np.sin, "rho_slope": np.cos, "logit": lambda z: z}, "numpy"]
    return sp.lambdify([*symbols, lam], list(expressions), modules, docstring_limit=0)(*values, 0.7)


@pytest.mark.parametrize("head", ["sigmoid", "softmax"])
def test_both_routes_give_the_plain_networks_gradient(head):
    sizes, m = ((1, 1, 1), 2) if head == "sigmoid" else ((1, 1, 2), 1)
    fields = SOFTMAX if head == "softmax" else {}
    plain = {"output": softmax, "cost": lambda h, y: -y * np.log(h)} if fields else {}
    expanded, problem = Expanded(sizes, m, **fields), random_problem(sizes, m)
    J, *grads = at(
        problem, expanded, expanded.J, *expanded.gradient, *by_the_reverse_pass(expanded)
    )
    for route in (grads[:2], grads[2:]):
        assert_follows((J, route), *problem, 0.7, hidden=np.sin, **plain)


def test_penalised_biases_join_both_routes():
    plain, penalised = (Expanded((1, 1), 2, penalize_bias=choice) for choice in (False, True))
    bias = plain.thetas[0][0, 0]
    assert sp.expand(penalised.J - plain.J) == lam * bias**2 / 4
    extra = sp.expand(by_the_reverse_pass(penalised)[0] - by_the_reverse_pass(plain)[0])
    assert extra.tolist() == [[lam * bias / 2, 0]]


def test_the_recurrence_lists_its_layers_in_order():
    expanded = Expanded((1, 2, 1, 1), 1, hidden=t, output=t, distance=LOSSES["squared"])
    assert [grad.shape for grad in by_the_reverse_pass(expanded)] == [(2, 2), (1, 3), (1, 2)]


def test_a_mean_over_all_outputs_divides_by_their_number():
    fields = {"output": t, "distance": LOSSES["squared"], "penalty_factor": sp.S.Zero}
    mean, over_all = (
        Expanded((1, 1, 2), 1, data_weight=REDUCTIONS[name], **fields).J
        for name in ("mean", "mean-all")
    )
    assert over_all == mean / 2


def test_distinct_units_get_distinct_names():
    first, second = name_units(rho(logit(t)) + rho_slope(logit(t)), rho(logit(t)) * rho(logit(-t)))
    assert len(first.free_symbols | second.free_symbols) == 3
    assert len(first.free_symbols & second.free_symbols) == 1
