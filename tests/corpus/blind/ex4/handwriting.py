"""Handwritten digits, one example at a time."""

import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def cost_and_grad(params, n_features, n_units, n_classes, X, y, reg):
    k = n_units * (n_features + 1)
    w1 = params[:k].reshape(n_units, -1)
    w2 = params[k:].reshape(n_classes, -1)
    m = len(X)
    D1, D2 = np.zeros_like(w1), np.zeros_like(w2)
    cost = 0
    for t in range(m):
        want = np.zeros(n_classes)
        want[int(y[t]) - 1] = 1
        a1 = np.insert(X[t], 0, 1)
        a2 = np.insert(sigmoid(w1.dot(a1)), 0, 1)
        a3 = sigmoid(w2.dot(a2))
        cost += np.sum(-want * np.log(a3) - (1 - want) * np.log(1 - a3))
        e3 = a3 - want
        e2 = w2.T.dot(e3) * a2 * (1 - a2)
        D1 = (D1 + np.outer(e2[1:], a1)) / m
        D2 = (D2 + np.outer(e3, a2)) / m
        D1[:, 1:] += reg / m * w1[:, 1:]
        D2[:, 1:] += reg / m * w2[:, 1:]
    cost = cost / m + reg * (np.sum(w1[:, 1:] ** 2) + np.sum(w2[:, 1:] ** 2)) / (2 * m)
    return cost, np.hstack([D1.flatten(), D2.flatten()])
