"""PyTorch's and JAX's own versions of the built-in layers, and right rewritings."""

import random
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch.nn import functional as F

from tests.support import kernels

DTYPES = ("float64", "float32", "float16", "bfloat16")


@dataclass
class Draw:
    """Shapes stand for normal numbers."""

    inputs: tuple
    torch: object
    jax: object = None
    options: dict = field(default_factory=dict)
    rewritings: tuple = ()  # in PyTorch


def linear(r):
    n, i, o = sizes(r, 3)
    inputs = ((*batch(r), n, i), (o, i), (o,))[: r.choice([2, 3])]
    return Draw(inputs, lambda *a: F.linear(*a), lambda x, w, b=0: x @ w.T + b)


def _rows(r, name, rewritings=()):
    dim = r.choice([-1, 0])

    def own(x):
        return getattr(torch, name)(x, dim)

    shape = (*batch(r), *sizes(r, 2))
    return Draw((shape,), own, lambda x: getattr(jax.nn, name)(x, dim), {"dim": dim}, rewritings)


def softmax(r):
    def online(x):
        wide = widened(x).movedim(draw.options["dim"], -1)
        top, total = wide[..., :1].detach(), 0
        for part in wide.split(16, -1):
            new = torch.maximum(top, part.detach().amax(-1, keepdim=True))
            top, total = new, total * (top - new).exp() + (part - new).exp().sum(-1, keepdim=True)
        return ((wide - top).exp() / total).movedim(-1, draw.options["dim"]).to(x.dtype)

    draw = _rows(r, "softmax", (online,))
    return draw


def log_softmax(r):
    return _rows(r, "log_softmax")


def logsumexp(r):
    return _rows(r, "logsumexp")


def cross_entropy(r):
    n, c = sizes(r, 2)
    options = {
        "reduction": r.choice(["mean", "sum", "none"]),
        "label_smoothing": r.choice([0, 0.1]),
    }
    options["ignore_index"] = ignored = r.choice([-100, 0])
    smoothing, target = options["label_smoothing"], np.arange(1, n + 1) % c
    inputs = ((n, c), target, np.linspace(0.5, 2, c))[: r.choice([2, 3])]

    def in_jax(z, y, w=None):
        logp = jax.nn.log_softmax(z) * (1 if w is None else w)
        chosen = jnp.take_along_axis(logp, jnp.maximum(y, 0)[:, None], 1)[:, 0]
        losses = jnp.where(y != ignored, -(1 - smoothing) * chosen - smoothing * logp.mean(1), 0)
        count = jnp.where(y != ignored, 1 if w is None else w[y], 0).sum()
        return {"mean": losses.sum() / count, "sum": losses.sum(), "none": losses}[
            options["reduction"]
        ]

    def chunked(z, y, w=None):
        w, each = None if w is None else widened(w), options | {"reduction": "none"}
        pairs = zip(widened(z).split(16), y.split(16), strict=True)
        losses = [F.cross_entropy(a, b, w, **each) for a, b in pairs]
        if options["reduction"] == "none":
            return torch.cat(losses).to(z.dtype)
        count = ((y != ignored) * (1 if w is None else w[y.clamp(min=0)])).sum()
        total = sum(part.sum() for part in losses)
        return (total / count if options["reduction"] == "mean" else total).to(z.dtype)

    return Draw(inputs, lambda *a: F.cross_entropy(*a, **options), in_jax, options, (chunked,))


def _standardised(x, axes, eps):
    return jax.nn.standardize(x, axes, epsilon=eps)


def layer_norm(r):
    (n, d), eps = sizes(r, 2), r.choice([1e-5, 1e-3])

    def one_pass(x, w, b):
        wide = widened(x)
        mu = wide.mean(-1, keepdim=True)
        scale = (((wide**2).mean(-1, keepdim=True) - mu**2).clamp(min=0) + eps).rsqrt()
        return ((wide * scale - mu * scale) * w + b).to(x.dtype)

    def in_jax(x, w, b):
        return _standardised(x, -1, eps) * w + b

    def own(x, w, b):
        return F.layer_norm(x, w.shape, w, b, eps)

    return Draw(((*batch(r), n, d), (d,), (d,)), own, in_jax, {"eps": eps}, (one_pass,))


def rms_norm(r):
    (n, d), eps = sizes(r, 2), r.choice([1e-5, 1e-6])

    def in_jax(x, w):
        return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + eps) * w

    def as_in_llama(x, w):
        wide = widened(x)
        return w * (wide * (wide.pow(2).mean(-1, keepdim=True) + eps).rsqrt()).to(x.dtype)

    def own(x, w):
        return F.rms_norm(x, w.shape, w, eps)

    return Draw(((*batch(r), n, d), (d,)), own, in_jax, {"eps": eps}, (as_in_llama,))


def batch_norm(r):
    n, c, rest = *sizes(r, 2), batch(r)
    axes, along = (0, *range(2, 2 + len(rest))), (-1, *[1] * len(rest))
    if r.random() < 0.3:

        def frozen(x, mu, var, w, b):
            scale = w * jax.lax.rsqrt(var + 1e-5)
            return (x - mu.reshape(along)) * scale.reshape(along) + b.reshape(along)

        inputs = ((n, c, *rest), (c,), np.linspace(0.5, 2, c), (c,), (c,))
        return Draw(inputs, lambda *a: F.batch_norm(*a), frozen)
    return Draw(
        ((n, c, *rest), (c,), (c,)),
        lambda x, w, b: F.batch_norm(x, None, None, w, b, True),
        lambda x, w, b: _standardised(x, axes, 1e-5) * w.reshape(along) + b.reshape(along),
    )


def group_norm(r):
    (n, k, s), groups = sizes(r, 3), r.choice([1, 2, 3])

    def in_jax(x, w, b):
        grouped = _standardised(x.reshape(len(x), groups, -1), -1, 1e-5)
        return grouped.reshape(x.shape) * w[:, None] + b[:, None]

    def own(x, w, b):
        return F.group_norm(x, groups, w, b)

    return Draw(
        ((n, groups * k, s), (groups * k,), (groups * k,)), own, in_jax, {"num_groups": groups}
    )


def conv2d(r):
    n, c, o = sizes(r, 3)
    stride, padding, dilation, groups = (r.choice([1, 2]) for _ in range(4))
    options = {"stride": stride, "padding": padding - 1, "dilation": dilation, "groups": groups}

    def in_jax(x, w, b):
        pads, gaps = [(padding - 1,) * 2] * 2, (dilation,) * 2
        y = jax.lax.conv_general_dilated(x, w, (stride,) * 2, pads, None, gaps, None, groups)
        return y + b[:, None, None]

    inputs = (n, groups * c, 7, 6), (groups * o, c, 3, 2), (groups * o,)
    return Draw(inputs, lambda *a: F.conv2d(*a, **options), in_jax, options)


def _pool(r, name, more):
    size, stride, padding = r.choice([2, 3]), r.choice([1, 2]), r.choice([0, 1])
    options = {"kernel_size": size, "stride": stride, "padding": padding} | more
    geometry = (1, 1, size, size), (1, 1, stride, stride), [(0, 0)] * 2 + [(padding,) * 2] * 2

    def in_jax(x):
        if name == "max_pool2d":
            return jax.lax.reduce_window(x, -np.inf, jax.lax.max, *geometry)
        return jax.lax.reduce_window(x, 0.0, jax.lax.add, *geometry) / size**2

    def own(x):
        return getattr(F, name)(x, **options)

    return Draw(((*sizes(r, 2), 6, 7),), own, None if more else in_jax, options)


def max_pool2d(r):
    return _pool(r, "max_pool2d", r.choice([{}, {}, {"ceil_mode": True}, {"dilation": 2}]))


def avg_pool2d(r):
    return _pool(
        r, "avg_pool2d", r.choice([{}, {}, {"ceil_mode": True}, {"count_include_pad": False}])
    )


def embedding(r):
    (n, v, d), options = sizes(r, 3), r.choice([{}, {}, {"padding_idx": 0}])
    inputs = np.arange(2 * n).reshape(2, n) % v, (v, d)
    in_jax = None if options else lambda index, table: table[index]
    return Draw(inputs, lambda *a: F.embedding(*a, **options), in_jax, options)


def attention(r):
    n, i, d = sizes(r, 3)
    causal, scale = r.random() < 0.5, r.choice([None, 0.3])
    options = {"is_causal": causal, "scale": scale}

    def in_jax(q, k, v):
        q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
        return jax.nn.dot_product_attention(q, k, v, **options).swapaxes(1, 2)

    def own(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, **options)

    def flash(q, k, v):
        return kernels.as_function(kernels.attention)(q, k, v)

    rewritings = (flash,) if causal and not scale else ()
    return Draw(((n, 2, i, d),) * 3, own, in_jax, options, rewritings)


def swiglu(r):
    shape = (*batch(r), *sizes(r, 2))
    return Draw((shape, shape), lambda a, b: F.silu(a) * b, lambda a, b: jax.nn.silu(a) * b)


def rope(r):
    n, t, k = sizes(r, 3)
    angles = np.tile(np.arange(t)[:, None] / 10.0 ** np.arange(k), 2)

    def turned(join):
        def rotate(x, cos, sin):
            half = x.shape[-1] // 2
            return x * cos + join([-x[..., half:], x[..., :half]], -1) * sin

        return rotate

    inputs = (n, t, 2 * k), np.cos(angles), np.sin(angles)
    return Draw(inputs, turned(lambda *a: torch.cat(*a)), turned(lambda *a: jnp.concatenate(*a)))


def lstm_cell(r):
    n, d, k = sizes(r, 3)

    def in_jax(x, h, c, wx, wh, bx, bh):
        i, f, g, o = jnp.split(x @ wx.T + h @ wh.T + bx + bh, 4, -1)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        return jax.nn.sigmoid(o) * jnp.tanh(c), c

    inputs = (n, d), (n, k), (n, k), (4 * k, d), (4 * k, k), (4 * k,), (4 * k,)
    return Draw(inputs, lambda x, h, c, *more: torch.lstm_cell(x, (h, c), *more), in_jax)


def widened(x):
    return x if x.dtype == torch.float64 else x.float()


def sizes(r, count):
    return [r.randint(2, 6) for _ in range(count)]


def batch(r):
    return sizes(r, r.choice([0, 0, 1]))


LAYERS = [
    *(linear, softmax, log_softmax, logsumexp, cross_entropy, layer_norm, rms_norm, batch_norm),
    *(group_norm, conv2d, max_pool2d, avg_pool2d, embedding, attention, swiglu, rope, lstm_cell),
]


def example(draw, library, dtype, seed):
    rng = np.random.default_rng(seed)
    arrays = [rng.standard_normal(x) if isinstance(x, tuple) else x for x in draw.inputs]
    if library == "jax":
        return tuple(x.astype(jnp.dtype(dtype) if x.dtype == float else np.int32) for x in arrays)
    kind = getattr(torch, dtype)
    return tuple(torch.tensor(x).to(kind if x.dtype == float else torch.int64) for x in arrays)


def trial(index):
    """The layer's name, its options, the library, the type, the function and its example."""
    r = random.Random(index)
    layer, dtype = LAYERS[index % len(LAYERS)], DTYPES[index // len(LAYERS) % len(DTYPES)]
    draw = layer(r)
    # JAX compiles for every shape, which takes ten times as long.
    library = "jax" if draw.jax and index // (len(LAYERS) * len(DTYPES)) % 7 == 1 else "torch"
    f = draw.jax if library == "jax" else r.choice([draw.torch, *draw.rewritings])
    return layer.__name__, draw.options, library, dtype, f, example(draw, library, dtype, index)
