"""The built-in activations. Slopes, kernels, rounding bounds and constants follow from here.

The piece that owns a joint gives the slope there. Each last piece depends on t wherever it can,
so that a NaN, for which every comparison is false, is passed on.
"""

import sympy as sp

from derivations.symbols import t

_SIGMOID = 1 / (1 + sp.exp(-t))
_SOFTPLUS = sp.log(1 + sp.exp(t))
_SELU_SCALE = sp.Rational("1.0507009873554804934193349852946")
_SELU_ALPHA = sp.Rational("1.6732632423543772848170429916717")

ACTIVATIONS: dict[str, sp.Expr] = {
    "sigmoid": _SIGMOID,
    "tanh": sp.tanh(t),
    "softsign": sp.Piecewise((t / (1 - t), t <= 0), (t / (1 + t), True)),
    "hardtanh": sp.Piecewise((-1, t <= -1), (1, t >= 1), (t, True)),
    "sin": sp.sin(t),
    "identity": t,
    "relu": sp.Piecewise((0, t <= 0), (t, True)),
    "leaky_relu": sp.Piecewise((t / 100, t <= 0), (t, True)),
    "elu": sp.Piecewise((sp.exp(t) - 1, t <= 0), (t, True)),
    "softplus": _SOFTPLUS,
    "mish": t * sp.tanh(_SOFTPLUS),
    "silu": t * _SIGMOID,
    "gelu": t * (1 + sp.erf(t / sp.sqrt(2))) / 2,
    "gelu_tanh": t * (1 + sp.tanh(sp.sqrt(2 / sp.pi) * (t + sp.Rational("0.044715") * t**3))) / 2,
    "hardswish": sp.Piecewise((0, t <= -3), (t * (t + 3) / 6, t < 3), (t, True)),
    "selu": sp.Piecewise(
        (_SELU_SCALE * _SELU_ALPHA * (sp.exp(t) - 1), t <= 0), (_SELU_SCALE * t, True)
    ),
}
