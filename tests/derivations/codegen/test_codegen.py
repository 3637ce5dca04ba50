"""The constants of the elementary functions, and the text of the layer step."""

import math
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest

from derivations import backprop, network
from derivations.codegen import elementary, layer
from numeric.pieces import read_piece


@pytest.mark.parametrize("form", elementary.FORMATS, ids=lambda form: str(form.bits))
def test_the_constants_are_those_of_the_type(form):
    real, found = getattr(np, f"float{form.bits}"), elementary.constants(form)
    info = np.finfo(real)

    def bits(value):
        return hex(real(value).view(f"uint{form.bits}"))

    assert (found["one_bits"], found["rounder_bits"]) == (bits(1), bits(1.5 / info.eps))
    assert found["fraction_mask"] == bits(info.tiny - info.smallest_subnormal)
    assert found["smallest_normal"] == f"2.0**{info.minexp}"
    assert found["exp_lowest"] == math.floor(math.log(info.smallest_subnormal) - math.log(2))
    assert found["exp_highest"] == math.ceil(math.log(info.max))
    assert found["expm1_lowest"] == math.floor(math.log(info.epsneg / 2))
    high, low = float(found["ln2_high"]), float(found["ln2_low"])
    for k in range(info.nmant - info.minexp + 2):
        assert Fraction(float(real(k) * real(high))) == k * Fraction(high)
    with mp.workprec(200):
        assert abs(mp.log(2) - high - low) <= low * float(info.eps) / 2
        assert float(found["sqrt2"]) == float(real(float(mp.sqrt(2))))
        assert float(found["log2_e"]) == float(real(float(1 / mp.log(2))))


def test_the_layer_step_stores_values_and_adds_gradients(monkeypatch):
    def multiply(out, scale, left, right, add):
        out[:] = out * add + scale * left @ right

    monkeypatch.setattr(network, "LAYER", 3 * network.W * network.A - network.b * network.ones)
    f = {"njit": lambda **_: lambda f: f, "real": float, "transposed": np.transpose}
    exec(layer.layer_source(), f := f | {"multiply": multiply})
    rng, ones = np.random.default_rng(0), np.ones((1, 4))
    W, b, A, D = (rng.normal(size=shape) for shape in [(2, 3), (2, 1), (3, 4), (2, 4)])
    for name, operands, expected in [
        ("logits", (A,), 3 * W @ A - b),
        ("weights", (A, D), 1 + 3 * D @ A.T),
        ("biases", (A, D), 1 - D.sum(axis=1, keepdims=True)),
        ("inputs", (D,), 3 * W.T @ D),
    ]:
        f[f"layer_{name}"](out := np.ones_like(expected), W, b, *operands, ones)
        assert out == pytest.approx(expected)


@pytest.mark.parametrize("inputs", ["none", "weights"])
def test_a_step_that_would_read_what_it_overwrites_or_do_nothing_is_refused(monkeypatch, inputs):
    step = backprop.layer_step()
    broken = backprop.LayerStep(step.logits, step.weights, step.biases, getattr(step, inputs, ()))
    monkeypatch.setattr(backprop, "layer_step", lambda: broken)
    with pytest.raises(NotImplementedError, match="inputs"):
        layer.layer_source()


def test_the_sigmoid_divides_once():
    sigmoid = read_piece("expansions").partition("def sigmoid")[2].partition("def ")[0]
    assert (sigmoid.count("reciprocal("), sigmoid.count("/")) == (1, 0)
