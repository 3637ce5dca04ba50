"""A traced graph must give the plain code's values, and its gradient that of differences."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

import backproof as bp

RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(3, 4)), RNG.normal(size=(4, 4))


def by_differences(f, upstream, inputs):
    gradients = [np.zeros_like(x) for x in inputs]
    for k, gradient in enumerate(gradients):
        for entry in np.ndindex(gradient.shape):
            for sign in (1, -1):
                moved = [x.copy() for x in inputs]
                moved[k][entry] += sign * 1e-5
                gradient[entry] += sign * np.sum(upstream * np.asarray(f(*moved))) / 2e-5
    return gradients


def assert_traced(against, plain=None, convert=np.asarray):
    """Differences are as accurate as float32, and a doubled gradient must fail."""
    plain = plain or against
    output = np.asarray(plain(X, W))
    upstream = RNG.normal(size=output.shape)
    grads = [(g + 0).astype("f4") for g in by_differences(plain, upstream, (X, W))]
    options = {"upstream": upstream, "inside": "tf32"}
    inputs = convert(X), convert(W)
    bp.compare_op(output, against, inputs).require(strict=True)
    bp.compare_op(output, against, inputs, grads=grads, **options).require()
    doubled = [2 * g for g in grads]
    assert bp.compare_op(output, against, inputs, grads=doubled, **options).verdict == "fail"


def by_loops(x, w):
    y = np.zeros((2, 3))
    for i in range(2):
        for j in range(3):
            y[i, j] += np.sum(x[i : i + 2, j : j + 2] * w[:2, 2:])
    return y


def through_views(x, w):
    y = x.copy()
    column = y[:, 1]
    column *= w[0, :3]
    y[y < 0] = 0
    y.T[::-1][0] = w[1, 1:]
    return y


def by_scalars(x, w):
    total = first = x[0, 0]
    for a, b in zip(x[1], w[2], strict=True):
        total += a * b if a > 0 else -b
    return np.array([total, first])


def scattered(x, w):
    y = np.array(w)
    np.add.at(y, [0, 0, 3], x)
    return y


NUMPY = [
    by_loops,
    through_views,
    by_scalars,
    scattered,
    lambda x, w: np.tanh(x.dot(w.T)) / (1 + np.exp(-x @ w)),
    lambda x, w: (x - x.mean(0)) / x.std(axis=1, keepdims=True) * np.var(w, 0, ddof=1),
    lambda x, w: np.einsum("ijab,ab", sliding_window_view(x, (2, 2)), w[:2, :2]),
    lambda x, w: np.pad(x, 1, constant_values=2)[1:, :4].reshape(2, -1).max(0) * w[:2].flatten(),
    lambda x, w: np.concatenate([x, w]).cumsum(0).clip(-1, 1),
    lambda x, w: special.logsumexp(x, axis=1) * special.erf(np.linalg.norm(w, axis=1)[:3] / 3),
    lambda x, w: np.sort(x, 1) * w[np.argmax(x, 1)] + np.where(x > 0, x, np.floor(x)) ** 2,
    lambda x, w: np.outer(np.prod(x, 0), np.asarray(w).ravel("F")[:2]),
    lambda x, w: np.convolve(x[0], w[0, :2], "same") + np.tensordot(x, w, ([1], [0]))[1],
]


@pytest.mark.parametrize("f", NUMPY)
def test_numpy(f):
    assert_traced(f)


def test_numpy_is_left_as_it_was():
    before = np.zeros, np.asarray, special.logsumexp
    bp.compare_op(by_loops(X, W), by_loops, (X, W))
    assert (np.zeros, np.asarray, special.logsumexp) == before


def torch_functions(torch):
    F = torch.nn.functional

    def in_place(x, w):
        y = torch.zeros(3, 4, dtype=x.dtype)
        y[:, :2] = x[:, 2:]
        y[1].add_(w[0]).mul_(x[0])
        return y.masked_fill_(x > 0.5, 2.0)

    return [
        in_place,
        lambda x, w: F.layer_norm(F.gelu(F.linear(x, w)), (4,), w[0], w[1]),
        lambda x, w: F.cross_entropy(x @ w, torch.tensor([0, 3, 3]), label_smoothing=0.1),
        lambda x, w: F.max_pool2d(F.conv2d(x[None], w.view(4, 1, 2, 2), padding=1), 2),
        lambda x, w: F.conv_transpose1d(x[None], w[:3].view(3, 2, 2), stride=2),
        lambda x, w: F.scaled_dot_product_attention(x[None, None], w[None, None], w[None, None]),
        lambda x, w: x.topk(2).values.sum() * w.index_add(0, torch.tensor([1, 1, 0]), x),
        lambda x, w: x.var(-1, keepdim=True) * w[x.max(1).indices],
    ]


@pytest.mark.slow
@pytest.mark.parametrize("number", range(8))
def test_pytorch(number):
    torch = pytest.importorskip("torch")
    f = torch_functions(torch)[number]
    assert_traced(f, lambda *a: f(*map(torch.tensor, a)).numpy(), torch.tensor)


def jax_functions(jax):
    jnp, nn = jax.numpy, jax.nn
    return [
        lambda x, w: nn.softmax(nn.gelu(x @ w)) * nn.standardize(x) + nn.softplus(x),
        lambda x, w: jnp.take_along_axis(nn.log_softmax(x @ w), jnp.array([[0], [3], [3]]), 1),
        lambda x, w: w.at[jnp.array([0, 0, 2])].add(x).at[1].set(x[0])[::-1].cumsum(0),
        lambda x, w: jax.lax.conv(x[None, None], w.reshape(4, 1, 2, 2), (1, 2), "SAME"),
        lambda x, w: jax.lax.scan(lambda h, row: (jnp.tanh(h @ w + row),) * 2, w[0], x)[1],
        lambda x, w: jnp.concatenate([nn.relu(x), w[x.argmax(1)]]),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("number", range(6))
def test_jax(number):
    jax = pytest.importorskip("jax")
    with jax.enable_x64(True):
        f = jax_functions(jax)[number]
        assert_traced(f, lambda *a: f(*map(jax.numpy.asarray, a)), jax.numpy.asarray)


def test_an_unknown_operation_is_named_with_its_line():
    def f(x):
        return np.linalg.inv(x)

    line = f.__code__.co_firstlineno + 1
    with pytest.raises(bp.InputError, match=rf"numpy.inv \(test_tracing.py, line {line}\)"):
        bp.compare_op(f(W), f, (W,))


def test_a_value_that_leaves_the_trace_accuses_no_one():
    def f(x):
        return x * math.exp(x[0, 0])

    def backward(g, x):
        dx = g * np.exp(x[0, 0])
        dx[0, 0] += (g * f(x)).sum()
        return dx

    report = bp.check_op(f, (X,), backward=backward)
    assert report.verdict == "error"
    assert f"line {f.__code__.co_firstlineno + 1}" in report.error


def test_a_shift_may_leave_the_trace():
    def f(x):
        growth = np.exp(x - float(x.max()))
        return growth / growth.sum()

    bp.check_op(f, (X[0],), backward=lambda g, x: f(x) * (g - g @ f(x))).require()
    assert bp.check_op(f, (X[0],), backward=lambda g, x: f(x) * g).verdict == "fail"


@pytest.mark.slow
def test_a_long_loop_is_refused():
    def f(x):
        for _ in range(10**9):
            x = x + 1

    with pytest.raises(bp.InputError, match="over 20,000 operations"):
        bp.check_op(f, (X,), backward=lambda g, x: g)
