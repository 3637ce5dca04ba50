"""Sigmoid, softplus and tanh in terms of exponentials that cannot overflow.

Sigmoid and softplus, at t and at -t, all contain the same exp(-|t|), and both sigmoids the same
reciprocal. The compiler merges these, so a value and its slope cost one exponential.
"""

from sympy import Abs, Piecewise, exp, tanh

from derivations.stable import Expm1, Log1p, Rule, Sigmoid, Softplus
from derivations.symbols import t

_decay = exp(-Abs(t))
_tanh_size = -Expm1(-2 * Abs(t)) / (2 + Expm1(-2 * Abs(t)))

EXPANSIONS: tuple[Rule, ...] = (
    Rule(
        "sigmoid", Sigmoid(t), Piecewise((1 / (1 + _decay), t >= 0), (_decay / (1 + _decay), True))
    ),
    Rule("softplus", Softplus(t), Piecewise((t, t > 0), (0, True)) + Log1p(_decay)),
    Rule("tanh", tanh(t), Piecewise((-1, t < 0), (1, True)) * _tanh_size),
)
