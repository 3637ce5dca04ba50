"""Built-in layers and formulas, as functions of their own."""

import numpy as np
import pytest

import backproof as bp
from derivations.graph.layers import LAYERS

RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(3, 4)), RNG.normal(size=4)
LAYER_NORM = """
    mu[n]   = mean(d, x[n,d])
    r[n]    = 1 / sqrt(mean(d, (x[n,d] - mu[n])**2) + eps)
    y[n,d]  = (x[n,d] - mu[n]) * r[n] * weight[d] + bias[d]
"""


def assert_agrees(layer, f, inputs):
    torch = pytest.importorskip("torch")
    arrays = [x.detach().numpy() if torch.is_tensor(x) else x for x in inputs]
    outputs, got = f(*inputs), layer.forward(*arrays)
    outputs, got = (x if isinstance(x, tuple) else (x,) for x in (outputs, got))
    upstream = tuple(RNG.normal(size=y.shape) for y in outputs)
    leaves = [x for x in inputs if torch.is_tensor(x) and x.requires_grad]
    right = torch.autograd.grad(outputs, leaves, list(map(torch.tensor, upstream)))
    tensors = [x for x in inputs if torch.is_tensor(x)]
    mine = [
        g
        for g, x in zip(layer.backward(upstream, *arrays), tensors, strict=True)
        if x.requires_grad
    ]
    for a, b in zip([*got, *mine], [*outputs, *right], strict=True):
        np.testing.assert_allclose(a, b.detach().numpy(), rtol=1e-10, atol=1e-12, strict=True)


# Each case compiles two kernels, so only a few are quick.
QUICK = ("cross_entropy", 0), ("conv2d", 0), ("attention", 0)


@pytest.mark.parametrize(
    ("name", "turn"),
    [
        pytest.param(name, turn, marks=() if (name, turn) in QUICK else pytest.mark.slow)
        for name in LAYERS
        for turn in range(8)
    ],
)
def test_each_built_in_is_pytorch_s(name, turn):
    pytest.importorskip("torch"), pytest.importorskip("jax")
    import random

    from tests.stress.operations import layers

    draw = getattr(layers, name)(random.Random(turn))
    inputs = layers.example(draw, "torch", "float64", turn)
    state = (1, 2) if name == "batch_norm" and len(inputs) == 5 else ()
    for k, (x, given) in enumerate(zip(inputs, draw.inputs, strict=True)):
        x.requires_grad_(isinstance(given, tuple) and k not in state)
    assert_agrees(bp.layer(name, **draw.options), draw.torch, inputs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("conv2d", [(2, 5, 6), (3, 2, 2, 3)], {"padding": "same", "dilation": (1, 2)}),
        ("max_pool2d", [(2, 6, 5)], {"kernel_size": (3, 2), "ceil_mode": True, "padding": 1}),
        ("avg_pool2d", [(1, 2, 6, 5)], {"kernel_size": 3, "stride": 2, "ceil_mode": True}),
        ("cross_entropy", [(3, 4, 2), (3, 4, 2)], {"label_smoothing": 0.2}),
        ("layer_norm", [(2, 3, 4)], {"normalized_shape": (3, 4)}),
        ("attention", [(2, 3, 4), (2, 5, 4), (2, 5, 2), (1, 3, 5)], {"scale": 0.7}),
    ],
)
def test_further_forms_are_pytorch_s(name, shapes, options):
    torch = pytest.importorskip("torch")
    f = getattr(torch.nn.functional, name.replace("attention", "scaled_dot_product_attention"))
    inputs = [torch.tensor(RNG.normal(size=shape), requires_grad=True) for shape in shapes]
    assert_agrees(bp.layer(name, **options), lambda *a: f(*a, **options), inputs)


def test_a_formula_reads_as_on_paper():
    layer = bp.layer(LAYER_NORM, eps=0.5)
    centred = X - X.mean(1, keepdims=True)
    unit = centred / np.sqrt(X.var(1, keepdims=True) + 0.5)
    np.testing.assert_allclose(layer.forward(X, W, W), unit * W + W)
    dx, dweight, dbias = layer.backward(np.ones((3, 4), "f4"), X.astype("f4"), W, W)
    assert (dx.dtype, dx.shape) == (np.float32, (3, 4))
    np.testing.assert_allclose(dweight, unit.sum(0), rtol=1e-5)
    np.testing.assert_array_equal(dbias, [3, 3, 3, 3])


@pytest.mark.parametrize(
    ("text", "inputs", "right"),
    [
        ("y[i,j] = sum(d, x[i,d] * x[j,d])", (X,), X @ X.T),
        ("y = sum(i, x[i,i])", (X[:, :3],), np.trace(X)),
        ("y[...] = max(d, x[...,d]) - min(d, x[...,d])", (X,), np.ptp(X, axis=1)),
        ("y[n,d] = max(x[n,d], w[d])", (X, W), np.maximum(X, W)),
        ("y[n] = x[n,k[n]]", (X, np.array([3, 0, 3])), X[[0, 1, 2], [3, 0, 3]]),
        ("y[i] = sum(j, w[j] if j <= i else 0) + 0*w[i]", (W,), np.cumsum(W)),
        (
            "x[t], k[p]; i = range(len(t) - len(p) + 1); y[i] = sum(p, x[i + p] * k[p])",
            (W, W[:2]),
            np.correlate(W, W[:2]),
        ),
    ],
)
def test_the_notation(text, inputs, right):
    np.testing.assert_allclose(bp.layer(text).forward(*inputs), right)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("layernorm", "Did you mean 'layer_norm'"),
        ("y[n] = x[n", "Cannot read"),
        ("y[n] = x[n,d]", "d is not on the left"),
        ("y[n] = x[n]^2", r"a\*\*b"),
        ("y[n] = frobnicate(x[n])", "Unknown function"),
        ("y[n] = __import__('os').system(x[n])", "attributes are not allowed"),
        ("import os; y[n] = x[n]", "must define one tensor"),
        ("y[n] = z[n]; z[n] = x[n]", "before the line"),
        ("y[n] = x[n] + x[n,n]", "has 1 axes"),
        ("y[n] = x[n + 1]", "List the inputs"),
        ("y[n,k] = x[n]", "size of k is unknown"),
        ("y[n] = x[n]; y[n] = x[n]", "taken already"),
        ("y = sum(x[n])", "indices first"),
        ("x[n]; y[n] = x[n/2]", "no whole number"),
        ("y[n] = x[n] / 0", "real number"),
        ("y[n] = x[n]" + " + x[n]" * 600, "longer than"),
    ],
)
def test_a_bad_formula_is_refused(text, words):
    with pytest.raises(bp.InputError, match=words):
        bp.layer(text)


@pytest.mark.parametrize(
    ("name", "options", "inputs", "words"),
    [
        ("layer_norm", {"epsilon": 1}, (X,), "Did you mean 'eps'"),
        ("layer_norm", {"eps": "small"}, (X,), "finite number"),
        ("layer_norm", {}, (X, W[:3]), r"weight has shape \(3,\), but must be \(d\), with d = 4"),
        ("swiglu", {"beta": 1}, (X, X), "no options"),
        ("linear", {}, (X,), "weight is missing"),
        ("softmax", {}, (X, X), "too many inputs"),
        ("softmax", {"dim": 2}, (X,), "no axis"),
        ("group_norm", {"num_groups": 3}, (X,), r"3\*k"),
        ("conv2d", {}, (np.ones((1, 2, 2)), np.ones((1, 1, 3, 3))), "is empty"),
        ("embedding", {}, (np.array([3]), X), "from 0 to 2"),
        ("cross_entropy", {"reduction": "avg"}, (X, np.array([0, 1, 2])), "Unknown reduction"),
        (
            "x[d]; i = range(999999999); j = range(999999999); y[i,j] = x[i]",
            {},
            (W,),
            "more memory",
        ),
        (LAYER_NORM, {}, (X, W, W), "A constant needs a value"),
    ],
)
def test_a_bad_call_is_refused(name, options, inputs, words):
    with pytest.raises(bp.InputError, match=words):
        bp.layer(name, **options).forward(*inputs)


def test_a_definition_too_large_to_bound_is_refused():
    x = np.ones((20_000, 1))
    with pytest.raises(bp.InputError, match="the limit is"):
        bp.compare_op(x, "attention", (x, x, x))


def test_same_padding_with_a_stride_is_refused_as_ambiguous():
    with pytest.raises(bp.InputError, match="Give the padding as a number"):
        bp.layer("conv2d", stride=2, padding="same")(np.ones((1, 1, 4, 4)), np.ones((1, 1, 3, 3)))


@pytest.mark.slow
def test_a_power_with_a_tensor_as_exponent_has_its_slope_at_0():
    x, p = np.array([0.0, 3.0]), np.array([2.0, 2.0])
    dx, _ = bp.layer("y[n] = x[n]**p[n]").backward(np.ones(2), x, p)
    assert dx.tolist() == [0, 6]
