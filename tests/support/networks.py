"""NumPy networks in the native convention, written without the derivations."""

import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def with_ones(a):
    return np.hstack([np.ones((len(a), 1), a.dtype), a])


def forward(thetas, X, squash=sigmoid):
    inputs, a = [], X
    for theta in thetas:
        inputs.append(with_ones(a))
        z = inputs[-1] @ theta.T
        a = squash(z)
    return inputs, z, a


def finish(data_term, delta, inputs, thetas, lam):
    m = len(delta)
    grads = []
    for theta, a in zip(thetas[::-1], inputs[::-1], strict=True):
        grad = delta.T @ a / m
        grad[:, 1:] += lam / m * theta[:, 1:]
        grads.insert(0, grad)
        delta = (delta @ theta * a * (1 - a))[:, 1:]
    return data_term / m + lam / (2 * m) * sum((t[:, 1:] ** 2).sum() for t in thetas), grads


def textbook(thetas, X, Y, lam):
    inputs, _, h = forward(thetas, X)
    return finish(-(Y * np.log(h) + (1 - Y) * np.log(1 - h)).sum(), h - Y, inputs, thetas, lam)


def quotient(thetas, X, Y, lam):
    """The textbook at its most literal: dJ/dh, then the sigmoid's slope."""
    inputs, _, h = forward(thetas, X, lambda z: (1 + np.tanh(z / 2)) / 2)
    cost = -(Y * np.log(h)).sum() - ((1 - Y) * np.log(1 - h)).sum()
    return finish(cost, ((1 - Y) / (1 - h) - Y / h) * h * (1 - h), inputs, thetas, lam)


def stable(thetas, X, Y, lam):
    inputs, z, h = forward(thetas, X, lambda z: np.exp(-np.logaddexp(0, -z)))
    return finish(np.logaddexp(0, z).sum() - (Y * z).sum(), h - Y, inputs, thetas, lam)


def in_float32(f):
    def single(thetas, X, Y, lam):
        X, Y, *thetas = (a.astype(np.float32) for a in (X, Y, *thetas))
        return f(thetas, X, Y, lam)

    return single


def altered(f, loss=lambda J: J, grad=lambda g: g):
    def changed(thetas, X, Y, lam):
        J, grads = f(thetas, X, Y, lam)
        return loss(J), [grad(g) for g in grads]

    return changed


def random_case(sizes, m, seed=0, lam=0.5):
    rng = np.random.default_rng(seed)
    shapes = zip(sizes[1:], sizes, strict=False)
    thetas = [rng.normal(size=(n, k + 1)) / np.sqrt(k) for n, k in shapes]
    return thetas, rng.normal(size=(m, sizes[0])), rng.integers(2, size=(m, sizes[-1])) * 1.0, lam
