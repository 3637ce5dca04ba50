"""Right losses in PyTorch."""

from functools import partial

import torch
from torch.nn import functional

from tests.stress.soak.autodiff import loss_of


def network(objective, mixed):
    """`mixed` takes the loss in float32, as autocast does."""
    torch.set_num_threads(1)
    names = "sigmoid softsign hardtanh relu leaky_relu elu mish silu gelu hardswish selu"
    units = {name: getattr(functional, name) for name in names.split()} | {
        "gelu_tanh": partial(functional.gelu, approximate="tanh"),
        "softplus": partial(functional.softplus, threshold=40),  # the default of 20 approximates
    }
    entropies = {
        "sigmoid": partial(functional.binary_cross_entropy_with_logits, reduction="none"),
        "softmax": lambda z, Y: -Y * functional.log_softmax(z, dim=1),
    }
    widen = torch.Tensor.float if mixed else lambda tensor: tensor
    loss = loss_of(objective, torch, units, entropies, partial(torch.softmax, dim=1), widen)
    return lambda thetas, X, Y, lam: loss(thetas, X, Y, lam)  # defined where torch is imported
