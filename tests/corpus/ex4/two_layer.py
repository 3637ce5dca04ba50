"""A classifier with one hidden layer, in the form that scipy.optimize wants."""

import numpy as np
from scipy.special import expit


def with_ones(A):
    return np.insert(A, 0, 1.0, axis=1)


def objective(theta, d, h, k, features, labels, alpha):
    first, second = np.split(theta, [h * (d + 1)])
    first, second = first.reshape(h, -1), second.reshape(k, -1)
    n = len(features)
    onehot = np.zeros((n, k))
    onehot[np.arange(n), labels] = 1

    inputs = with_ones(features)
    hidden = expit(inputs @ first.T)
    out = expit(with_ones(hidden) @ second.T)
    value = -(onehot * np.log(out) + (1 - onehot) * np.log(1 - out)).sum() / n
    value += alpha * theta.dot(theta) / (2 * n)

    err = out - onehot
    back = (err @ second)[:, 1:] * hidden * (1 - hidden)
    grad = np.r_[(back.T @ inputs).ravel(), (err.T @ with_ones(hidden)).ravel()]
    return value, (grad + alpha * theta) / n
