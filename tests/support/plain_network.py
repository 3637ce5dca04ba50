"""A network in plain NumPy, differentiated by a complex step: a route that no kernel shares."""

from itertools import pairwise

import numpy as np


def random_problem(widths, m, seed=0):
    rng = np.random.default_rng(seed)
    thetas = [rng.normal(size=(b, a + 1)) / a**0.5 for a, b in pairwise(widths)]
    X = rng.normal(size=(m, widths[0]))
    return thetas, X, np.eye(widths[-1])[rng.integers(widths[-1], size=m)]


def sigmoid(t):
    return 1 / (1 + np.exp(-t))


def softmax(z):
    return np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)


def cross_entropy(h, y):
    return -y * np.log(h) - (1 - y) * np.log(1 - h)


def plain_loss(
    thetas, X, Y, lam, hidden=sigmoid, output=sigmoid, cost=cross_entropy, power=2, gain=1
):
    a = X
    for layer, theta in enumerate(thetas, 1):
        z = gain * (a @ theta[:, 1:].T + theta[:, 0])
        a = output(z) if layer == len(thetas) else hidden(z)
    penalty = sum((theta[:, 1:] ** power).sum() for theta in thetas)
    return (cost(a, Y).sum() + lam / 2 * penalty) / len(X)


def assert_follows(result, thetas, X, Y, lam, *, rtol=1e-12, **definition):
    """J, and each layer's gradient along a random direction, are those of `plain_loss`."""
    J, grads = result
    np.testing.assert_allclose(J, plain_loss(thetas, X, Y, lam, **definition), rtol=rtol)
    rng, step = np.random.default_rng(1), 1e-100
    for layer, (theta, grad) in enumerate(zip(thetas, grads, strict=True)):
        assert grad.shape == theta.shape
        direction = rng.normal(size=theta.shape)
        moved = [*thetas[:layer], theta + 1j * step * direction, *thetas[layer + 1 :]]
        slope = plain_loss(moved, X, Y, lam, **definition).imag / step
        assert abs((grad * direction).sum() - slope) <= rtol * np.linalg.norm(grad) * 10
