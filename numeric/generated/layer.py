# Generated from derivations/network.py by `backproof generate`. Do not edit.
"""One layer, forwards and backwards. Samples are columns, and D is dJ/dZ."""


@njit(inline="always")
def layer_logits(out, W, b, A, ones):
    """Store Z."""
    multiply(out, real(1), W, A, False)
    multiply(out, real(1), b, ones, True)


@njit(inline="always")
def layer_weights(out, W, b, A, D, ones):
    """Add dJ/dW."""
    multiply(out, real(1), D, transposed(A), True)


@njit(inline="always")
def layer_biases(out, W, b, A, D, ones):
    """Add dJ/db."""
    multiply(out, real(1), D, transposed(ones), True)


@njit(inline="always")
def layer_inputs(out, W, b, D, ones):
    """Store dJ/dA."""
    multiply(out, real(1), transposed(W), D, False)
