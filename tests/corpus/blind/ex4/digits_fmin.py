"""Cost and gradient as two functions, the way fmin_cg wants them."""

import numpy as np


def g(z):
    return 1.0 / (1.0 + np.exp(-z))


def unroll(vec, n, s, k):
    first, second = np.split(vec, [s * (n + 1)])
    return first.reshape(s, n + 1), second.reshape(k, s + 1)


def compute_cost(vec, n, s, k, X, y, alpha):
    A, B = unroll(vec, n, s, k)
    total = 0.0
    for row, label in zip(X, np.ravel(y), strict=True):
        target = np.eye(k)[int(label)]
        out = g(B[:, 0] + B[:, 1:] @ g(A[:, 0] + A[:, 1:] @ row))
        total -= target @ np.log(out) + (1 - target) @ np.log(1 - out)
    squares = (A[:, 1:] ** 2).sum() + (B[:, 1:] ** 2).sum()
    return (total + alpha * squares / 2) / len(X)


def compute_gradient(vec, n, s, k, X, y, alpha):
    A, B = unroll(vec, n, s, k)
    dA, dB = alpha * A, alpha * B
    dA[:, 0] = dB[:, 0] = 0
    for row, label in zip(X, np.ravel(y), strict=True):
        x = np.append(1, row)
        mid = np.append(1, g(A @ x))
        err = g(B @ mid)
        err[int(label)] -= 1
        dB += np.outer(err, mid)
        dA += np.outer((B.T @ err * mid * (1 - mid))[1:], x)
    return np.append(dA, dB) / len(X)
