"""Right losses in JAX."""

from functools import partial

import jax
from jax import nn

from tests.stress.soak.autodiff import loss_of


def network(objective, mixed):
    names = "sigmoid relu leaky_relu elu mish silu selu softplus"
    units = {name: getattr(nn, name) for name in names.split()} | {
        "softsign": nn.soft_sign,
        "hardtanh": nn.hard_tanh,
        "hardswish": nn.hard_swish,
        "gelu": partial(nn.gelu, approximate=False),
        "gelu_tanh": nn.gelu,
    }
    entropies = {
        "sigmoid": lambda z, Y: -Y * nn.log_sigmoid(z) - (1 - Y) * nn.log_sigmoid(-z),
        "softmax": lambda z, Y: -Y * nn.log_softmax(z),
    }
    widen = (lambda array: array.astype("float32")) if mixed else lambda array: array
    loss = loss_of(objective, jax.numpy, units, entropies, nn.softmax, widen)
    return lambda thetas, X, Y, lam: loss(thetas, X, Y, lam)  # defined where jax is imported
