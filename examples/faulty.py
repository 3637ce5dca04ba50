"""A network with one common fault. Find it with: backproof check examples/faulty.py"""

import numpy as np


def cost(thetas, X, Y, lam):
    m = len(X)
    inputs, a = [], X
    for theta in thetas:
        inputs.append(np.hstack([np.ones((m, 1)), a]))
        z = inputs[-1] @ theta.T
        a = 1 / (1 + np.exp(-z))

    J = (np.logaddexp(0, z) - Y * z).sum() / m
    J += lam / (2 * m) * sum((theta**2).sum() for theta in thetas)

    grads, delta = [], a - Y
    for theta, a in zip(thetas[::-1], inputs[::-1], strict=True):
        grads.insert(0, (delta.T @ a + lam * theta) / m)
        delta = (delta @ theta * a * (1 - a))[:, 1:]
    return J, grads
