"""NumPy networks in the native convention, written without the derivations."""

import math
import operator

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


_erf = np.vectorize(math.erf)


def _normal(z):
    return ((1 + _erf(z / 2**0.5)) / 2).astype(z.dtype)


def _gelu_tanh(z):
    c = math.sqrt(2 / math.pi)
    s = np.tanh(c * (z + 0.044715 * z**3))
    return z * (1 + s) / 2, (1 + s) / 2 + z * (1 - s * s) * c * (1 + 3 * 0.044715 * z * z) / 2


def _mish(z):
    s = np.tanh(np.log(1 + np.exp(z)))
    return z * s, s + z * (1 - s * s) * sigmoid(z)


def _elu(z, alpha=1.0, scale=1.0):
    e = alpha * np.exp(np.minimum(z, 0))
    return scale * np.where(z > 0, z, e - alpha), scale * np.where(z > 0, 1, e)


def relu(at_kink):
    return lambda z: (np.maximum(z, 0), np.where(z == 0, at_kink, z > 0))


# Each gives the value and the slope, as a textbook writes them.
UNITS = {
    "sigmoid": lambda z: (sigmoid(z), sigmoid(z) * (1 - sigmoid(z))),
    "tanh": lambda z: (np.tanh(z), 1 - np.tanh(z) ** 2),
    "softsign": lambda z: (z / (1 + abs(z)), (1 - abs(z / (1 + abs(z)))) ** 2),
    "hardtanh": lambda z: (np.clip(z, -1, 1), abs(z) <= 1),
    "sin": lambda z: (np.sin(z), np.cos(z)),
    "identity": lambda z: (z, np.ones_like(z)),
    "relu": relu(0),
    "leaky_relu": lambda z: (np.maximum(z, 0.01 * z), np.where(z < 0, 0.01, 1)),
    "elu": _elu,
    "softplus": lambda z: (np.log(1 + np.exp(z)), 1 - np.exp(-np.log(1 + np.exp(z)))),
    "mish": _mish,
    "silu": lambda z: (z * sigmoid(z), z * sigmoid(z) + sigmoid(z) * (1 - z * sigmoid(z))),
    "gelu": lambda z: (z * _normal(z), _normal(z) + z * np.exp(-z * z / 2) / (2 * np.pi) ** 0.5),
    "gelu_tanh": _gelu_tanh,
    "hardswish": lambda z: (
        z * np.clip(z + 3, 0, 6) / 6,
        np.where(abs(z) <= 3, z / 3 + 0.5, z > 0),
    ),
    "selu": lambda z: _elu(z, 1.6732632423543772, 1.0507009873554805),
}
COSTS = {
    "cross-entropy": lambda h, y: (
        -y * np.log(h) - (1 - y) * np.log(1 - h),
        (h - y) / (h * (1 - h)),
    ),
    "squared": lambda h, y: ((h - y) ** 2 / 2, h - y),
    "absolute": lambda h, y: (abs(h - y), np.sign(h - y)),
}


def network(objective, hidden=None, cost=None, factor=lambda lam, m: lam / (2 * m)):
    """Any objective by the plain chain rule, with a softmax that does not shift its logits."""
    hidden = hidden or UNITS[objective.hidden]
    if cost is None and objective.softmax and objective.loss == "cross-entropy":
        cost = lambda h, y: (-y * np.log(h), -y / h)  # noqa: E731
    cost = cost or COSTS[objective.loss]

    def f(thetas, X, Y, lam):
        inputs, slopes = [with_ones(X)], []
        for theta in thetas[:-1]:
            a, slope = hidden(inputs[-1] @ theta.T)
            inputs.append(with_ones(a))
            slopes.append(slope.astype(X.dtype))
        z = inputs[-1] @ thetas[-1].T
        if objective.softmax:
            h = np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)
            costs, pull = cost(h, Y)
            delta = h * (pull - (h * pull).sum(axis=1, keepdims=True))
        else:
            h, slope = UNITS[objective.output](z)
            costs, pull = cost(h, Y)
            delta = pull * slope.astype(X.dtype)
        count = {"mean": len(Y), "sum": 1, "mean-all": Y.size}[objective.reduction]
        J, delta, grads = costs.sum() / count, delta / count, []
        for theta in thetas[::-1]:
            kept = theta.copy()
            kept[:, 0] *= objective.penalize_bias
            J = J + factor(lam, len(X)) * (kept**2).sum()
            grads.insert(0, delta.T @ inputs.pop() + 2 * factor(lam, len(X)) * kept)
            if slopes:
                delta = delta @ theta[:, 1:] * slopes.pop()
        return J, grads

    return f


def pure_python(thetas, X, Y, lam):
    """One sample and one weight at a time. `math` raises where NumPy gives inf."""
    thetas, m, J = [theta.tolist() for theta in thetas], len(X), 0.0
    grads = [[[0.0] * len(row) for row in theta] for theta in thetas]
    for x, y in zip(X.tolist(), Y.tolist(), strict=True):
        layers = [[1.0, *x]]
        for theta in thetas:
            sums = (sum(map(operator.mul, row, layers[-1])) for row in theta)
            layers.append([1.0, *(1 / (1 + math.exp(-z)) for z in sums)])
        pairs = list(zip(layers.pop()[1:], y, strict=True))
        J -= sum(t * math.log(h) + (1 - t) * math.log(1 - h) for h, t in pairs) / m
        delta = [h - t for h, t in pairs]
        for theta, grad, a in zip(thetas[::-1], grads[::-1], layers[::-1], strict=True):
            for row, d in zip(grad, delta, strict=True):
                row[:] = [g + d * value / m for g, value in zip(row, a, strict=True)]
            back = [sum(map(operator.mul, column, delta)) for column in zip(*theta, strict=True)]
            delta = [b * value * (1 - value) for b, value in zip(back[1:], a[1:], strict=True)]
    for theta, grad in zip(thetas, grads, strict=True):
        for weights, row in zip(theta, grad, strict=True):
            for j in range(1, len(row)):
                J += lam / (2 * m) * weights[j] ** 2
                row[j] += lam / m * weights[j]
    return J, grads


def ridge(thetas, X, Y, lam):
    """One linear layer, by the matrices of the normal equations."""
    (theta,), A, m = thetas, with_ones(X), len(X)
    gram = A.T @ A + lam * np.diag([0] + [1] * X.shape[1]).astype(X.dtype)
    J = ((A @ theta.T - Y) ** 2).sum() + lam * (theta[:, 1:] ** 2).sum()
    return J / (2 * m), [(theta @ gram - Y.T @ A) / m]


def guarded(guard):
    """The textbook network with `guard` around each logarithm's argument."""

    def f(thetas, X, Y, lam):
        inputs, _, h = forward(thetas, X)
        cost = -(Y * np.log(guard(h)) + (1 - Y) * np.log(guard(1 - h))).sum()
        return finish(cost, h - Y, inputs, thetas, lam)

    return f
