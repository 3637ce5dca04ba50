"""Each built-in layer's usual call in PyTorch and JAX, by their own routine if they have one."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import torch
from jax import lax
from torch.nn import functional as F

EPS = 1e-5


def _rope(join: Callable[..., Any]) -> Callable[..., Any]:
    def rope(x: Any, cos: Any, sin: Any) -> Any:
        half = x.shape[-1] // 2
        return x * cos + join([-x[..., half:], x[..., :half]], -1) * sin

    return rope


TORCH: dict[str, Callable[..., Any]] = {
    "linear": F.linear,
    "softmax": lambda x: F.softmax(x, -1),
    "log_softmax": lambda x: F.log_softmax(x, -1),
    "logsumexp": lambda x: torch.logsumexp(x, -1),
    "cross_entropy": F.cross_entropy,
    "layer_norm": lambda x, w, b: F.layer_norm(x, w.shape, w, b),
    "rms_norm": lambda x, w: F.rms_norm(x, w.shape, w),
    "batch_norm": lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True),
    "group_norm": lambda x, w, b: F.group_norm(x, 2, w, b),
    "conv2d": F.conv2d,
    "max_pool2d": lambda x: F.max_pool2d(x, 2),
    "avg_pool2d": lambda x: F.avg_pool2d(x, 2),
    "embedding": F.embedding,
    "attention": F.scaled_dot_product_attention,
    "swiglu": lambda gate, up: F.silu(gate) * up,
    "rope": _rope(torch.cat),
    "lstm_cell": lambda x, h, c, *weights: torch.lstm_cell(x, (h, c), *weights),
}


def _standard(x: Any, axes: Any) -> Any:
    return jax.nn.standardize(x, axes, epsilon=EPS)


def _per_channel(x: Any, w: Any, b: Any) -> Any:
    return x * w[:, None, None] + b[:, None, None]


def _windows(x: Any) -> Any:
    n, c, h, w = x.shape
    return x.reshape(n, c, h // 2, 2, w // 2, 2)


def _cross_entropy(x: Any, target: Any) -> Any:
    chosen = jnp.take_along_axis(x, target[:, None], 1)[:, 0]
    return jnp.mean(jax.nn.logsumexp(x, 1) - chosen)


def _lstm_cell(x: Any, h: Any, c: Any, w_ih: Any, w_hh: Any, b_ih: Any, b_hh: Any) -> Any:
    i, f, g, o = jnp.split(x @ w_ih.T + h @ w_hh.T + b_ih + b_hh, 4, -1)
    c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
    return jax.nn.sigmoid(o) * jnp.tanh(c), c


JAX: dict[str, Callable[..., Any]] = {
    "linear": lambda x, w, b: x @ w.T + b,
    "softmax": jax.nn.softmax,
    "log_softmax": jax.nn.log_softmax,
    "logsumexp": lambda x: jax.nn.logsumexp(x, -1),
    "cross_entropy": _cross_entropy,
    "layer_norm": lambda x, w, b: _standard(x, -1) * w + b,
    "rms_norm": lambda x, w: x * lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 2.0**-23) * w,
    "batch_norm": lambda x, w, b: _per_channel(_standard(x, (0, 2, 3)), w, b),
    "group_norm": lambda x, w, b: _per_channel(
        _standard(x.reshape(len(x), 2, -1), -1).reshape(x.shape), w, b
    ),
    "conv2d": lambda x, w, b: lax.conv(x, w, (1, 1), "VALID") + b[:, None, None],
    "max_pool2d": lambda x: _windows(x).max((3, 5)),
    "avg_pool2d": lambda x: _windows(x).mean((3, 5)),
    "embedding": lambda index, table: table[index],
    "attention": lambda q, k, v: jax.nn.softmax(q @ k.mT / q.shape[-1] ** 0.5) @ v,
    "swiglu": lambda gate, up: jax.nn.silu(gate) * up,
    "rope": _rope(jnp.concatenate),
    "lstm_cell": _lstm_cell,
}
