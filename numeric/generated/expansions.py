# Generated from derivations/expansions.py by `backproof generate`. Do not edit.
"""Sigmoid, softplus and tanh in forms that cannot overflow."""


@formula
def sigmoid(t):  # operations: 7
    v0 = exp(-abs(t))
    v1 = reciprocal(v0 + real(1.0))
    return select(t >= real(0.0), v1, v0*v1)


@formula
def softplus(t):  # operations: 6
    return log1p(exp(-abs(t))) + select(t > real(0.0), t, real(0.0))


@formula
def tanh(t):  # operations: 10
    v0 = expm1(-real(2.0)*abs(t))
    return -v0*select(t < real(0.0), real(-1.0), real(1.0))/(v0 + real(2.0))
