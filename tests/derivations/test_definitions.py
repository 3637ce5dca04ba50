"""The definitions, and the pieces printed from them, against the textbooks' formulas in mpmath."""

import math
from itertools import product

import mpmath as mp
import pytest
import sympy as sp

from derivations import backprop, network, symbols
from numeric import pieces
from numeric.objective import Objective
from tests.support.formula_text import run_formulas

SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
UNITS = {
    "sigmoid": mp.sigmoid,
    "tanh": mp.tanh,
    "softsign": lambda t: t / (1 + abs(t)),
    "hardtanh": lambda t: max(-1, min(1, t)),
    "sin": mp.sin,
    "identity": lambda t: t,
    "relu": lambda t: max(t, 0),
    "leaky_relu": lambda t: max(t, t / 100),
    "elu": lambda t: max(t, 0) + mp.expm1(min(t, 0)),
    "softplus": lambda t: mp.log1p(mp.exp(t)),
    "mish": lambda t: t * mp.tanh(mp.log1p(mp.exp(t))),
    "silu": lambda t: t * mp.sigmoid(t),
    "gelu": lambda t: t * mp.ncdf(t),
    "gelu_tanh": lambda t: t * mp.sigmoid(mp.sqrt(8 / mp.pi) * (t + 0.044715 * t**3)),
    "hardswish": lambda t: t * max(0, min(6, t + 3)) / 6,
    "selu": lambda t: SELU_SCALE * (max(t, 0) + SELU_ALPHA * mp.expm1(min(t, 0))),
}
# PyTorch's slopes at the kinks.
KINKS = {
    "hardtanh": {-1: 0, 1: 0},
    "relu": {0: 0},
    "leaky_relu": {0: 0.01},
    "hardswish": {-3: 0, 3: 1},
    "selu": {0: SELU_SCALE * SELU_ALPHA},
}
LOSSES = {
    "cross-entropy": lambda h, y: -y * mp.log(h) - (1 - y) * mp.log(1 - h),
    "squared": lambda h, y: (h - y) ** 2 / 2,
    "absolute": lambda h, y: abs(h - y),
}


def close(value):
    return pytest.approx(float(value), rel=1e-12, abs=1e-16)


@pytest.mark.parametrize("name", UNITS)
def test_an_activation_and_its_slope(name):
    f = run_formulas(pieces.activation_source(name, "rho"))
    for t in (k / 4 for k in range(-18, 19)):
        assert f.rho(t) == close(UNITS[name](t))
        assert f.rho_slope(t) == close(KINKS.get(name, {}).get(t, mp.diff(UNITS[name], t)))
    assert math.isnan(f.rho(math.nan))


@pytest.mark.parametrize("loss", LOSSES)
def test_a_loss_and_its_sigmoid_head(loss):
    f, distance = run_formulas(pieces.formula_source(Objective(loss=loss))), LOSSES[loss]
    for z, y in product([-2, 0, 0.75], [0, 0.5, 1]):
        h = mp.sigmoid(z)
        assert f.distance(h, y) == close(distance(h, y)) == f.cost(z, y)
        slope = mp.diff(distance, (h, y), (1, 0))
        assert f.distance_slope(h, y) == close(slope)
        assert f.delta(z, y) == close(slope * h * (1 - h))


@pytest.mark.parametrize("loss", LOSSES)
def test_a_softmax_head(loss):
    f = run_formulas(pieces.formula_source(Objective(output="softmax", loss=loss)))
    distance = (lambda h, y: -y * mp.log(h)) if loss == "cross-entropy" else LOSSES[loss]
    logits, labels = (0.75, -0.5), (0.25, 0.875)

    def cost(a, b):
        return distance(mp.sigmoid(a - b), labels[0]) + distance(mp.sigmoid(b - a), labels[1])

    S = sum(map(f.term, logits))
    units = [(z, f.share(f.term(z), S), f.normaliser(S)) for z in logits]
    assert sum(f.cost(*u, y) for u, y in zip(units, labels, strict=True)) == close(cost(*logits))
    P = sum(f.pull(*u, y) for u, y in zip(units, labels, strict=True))
    assert f.delta(*units[0], P, labels[0]) == close(mp.diff(cost, logits, (1, 0)))


def test_the_reductions_and_the_penalty():
    weights = [Objective(reduction=name).data_weight(5, 4) for name in ("mean", "sum", "mean-all")]
    assert weights == [0.2, 1, 0.05]
    assert network.objective([3, 4], [-2, 5], 10, 100) == 70 + 2900


def test_a_small_quotients_slope_does_not_cancel_far_out():
    slope = run_formulas(pieces.activation_source("softsign", "rho")).rho_slope
    assert slope(1e20) == slope(-1e20) == pytest.approx(1e-40, abs=0)
    t = symbols.t
    assert backprop.slope(t / (1 + t)) == (1 + t) ** -2
    assert backprop.slope((t - 1) ** 2 * t) == sp.diff((t - 1) ** 2 * t)  # left as it is


@pytest.mark.parametrize("scaled", [network.W * network.W.T * network.W, symbols.m * network.W])
def test_a_layer_that_no_kernel_can_run_is_refused(monkeypatch, scaled):
    monkeypatch.setattr(backprop, "layer_gradient", lambda _: network.W * network.A)
    monkeypatch.setattr(network, "LAYER", scaled * network.A)
    with pytest.raises(ValueError, match="sum of products of two matrices"):
        backprop.layer_step()
