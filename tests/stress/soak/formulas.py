"""Activations and costs with their slopes in NumPy, written without the derivations."""

import math

import numpy as np
from scipy import special

from tests.support import networks

QUICK_GELU = "t*sigmoid(1.702*t)"
SQUARED_RELU = "t**2 if t > 0 else 0"
ALGEBRAIC = "t/sqrt(1 + t**2)"
SNAKE = "t + sin(t)**2"
HUBER = "(h - y)**2/2 if abs(h - y) < 1 else abs(h - y) - 1/2"
SQUARES = "(h - y)**2"
LOG_COSH = "log(cosh(h - y))"

PENALTIES = {
    "lam/(2*m)": lambda lam, m: lam / (2 * m),
    "lam/m": lambda lam, m: lam / m,
    "lam/2": lambda lam, m: 0.5 * lam,
    "lam": lambda lam, m: lam,
    "lam/(2*m**2)": lambda lam, m: lam / 2 / m / m,
    "0": lambda lam, m: 0.0,
}


def _quick_gelu(z):
    s = networks.sigmoid(1.702 * z)
    return z * s, s + 1.702 * z * s * (1 - s)


TEXTBOOK_UNITS = networks.UNITS | {
    QUICK_GELU: _quick_gelu,
    SQUARED_RELU: lambda z: (np.maximum(z, 0) ** 2, 2 * np.maximum(z, 0)),
    ALGEBRAIC: lambda z: (z / np.sqrt(1 + z * z), (1 + z * z) ** -1.5),
    SNAKE: lambda z: (z + np.sin(z) ** 2, 1 + 2 * np.sin(z) * np.cos(z)),
}
TEXTBOOK_COSTS = networks.COSTS | {
    HUBER: lambda h, y: (
        np.where(abs(h - y) < 1, (h - y) ** 2 / 2, abs(h - y) - 0.5),
        np.clip(h - y, -1, 1),
    ),
    SQUARES: lambda h, y: ((h - y) ** 2, 2 * (h - y)),
    LOG_COSH: lambda h, y: (np.log(np.cosh(h - y)), np.tanh(h - y)),
}


def softplus(z):
    return np.maximum(z, 0) + np.log1p(np.exp(-abs(z)))


def sigmoid(z):
    tail = np.exp(-abs(z))
    return np.where(z < 0, tail, np.ones_like(z)) / (1 + tail)


def _sech_squared(z):
    return 4 * sigmoid(2 * z) * sigmoid(-2 * z)


def _gated(z, gate, gate_slope):
    """z * sigmoid(gate)."""
    s = sigmoid(gate)
    return z * s, s + s * sigmoid(-gate) * z * gate_slope


def _gelu_tanh(z):
    c, t = math.sqrt(8 / math.pi), np.clip(z, -30, 30)  # the gate is 0 or 1 long before that
    return _gated(z, c * t * (1 + 0.044715 * t * t), c * (1 + 0.134145 * t * t))


def _gelu(z):
    share, t = special.ndtr(z.astype(np.float64)).astype(z.dtype), np.clip(z, -40, 40)
    return z * share, share + t * np.exp(-0.5 * t * t) * (1 / math.sqrt(2 * math.pi))


def _mish(z):
    s = softplus(z)
    return z * np.tanh(s), np.tanh(s) + _sech_squared(s) * sigmoid(z) * z


def _elu(z, alpha=1.0, scale=1.0):
    low = np.minimum(z, 0)
    value = np.where(z < 0, scale * alpha * np.expm1(low), scale * z)
    return value, np.where(z < 0, scale * alpha * np.exp(low), scale)


def _algebraic(z):
    root = np.hypot(z, np.ones_like(z))
    return z / root, 1 / root / root / root


# At each kink these take the other side from the textbook's, or the middle.
STABLE_UNITS = TEXTBOOK_UNITS | {
    "sigmoid": lambda z: (sigmoid(z), sigmoid(z) * sigmoid(-z)),
    "tanh": lambda z: (np.tanh(z), _sech_squared(z)),
    "softsign": lambda z: (z / (1 + abs(z)), 1 / (1 + abs(z)) / (1 + abs(z))),
    "hardtanh": lambda z: (np.minimum(np.maximum(z, -1), 1), abs(z) < 1),
    "relu": networks.relu(0.5),
    "leaky_relu": lambda z: (np.where(z > 0, z, z / 100), np.where(z > 0, 1, 0.01)),
    "elu": _elu,
    "selu": lambda z: _elu(z, 1.6732632423543772, 1.0507009873554805),
    "softplus": lambda z: (softplus(z), sigmoid(z)),
    "mish": _mish,
    "silu": lambda z: _gated(z, z, 1),
    "gelu": _gelu,
    "gelu_tanh": _gelu_tanh,
    "hardswish": lambda z: (
        z * np.clip(z / 6 + 0.5, 0, 1),
        np.where(abs(z) < 3, (2 * z + 3) / 6, z > 0),
    ),
    QUICK_GELU: lambda z: _gated(z, 1.702 * z, 1.702),
    ALGEBRAIC: _algebraic,
    SNAKE: lambda z: (z + np.sin(z) * np.sin(z), 1 + np.sin(2 * z)),
}
STABLE_COSTS = TEXTBOOK_COSTS | {
    "squared": lambda h, y: (0.5 * (y - h) * (y - h), h - y),
    "absolute": lambda h, y: (np.maximum(h - y, y - h), np.where(h < y, -1, 1)),
    LOG_COSH: lambda h, y: (
        abs(h - y) + np.log1p(np.expm1(-2 * abs(h - y)) / 2),
        np.tanh(h - y),
    ),
}
