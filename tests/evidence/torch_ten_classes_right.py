"""A right PyTorch function for exactly two layers and ten classes."""

import torch


def f(thetas, X, Y, lam):
    low, top = thetas
    z = torch.tanh(X @ low[:, 1:].T + low[:, 0]) @ top[:, 1:].T + top[:, 0]
    return -(Y * z.reshape(len(X), 10).log_softmax(1)).sum() / len(X)
