"""Course 2 notes: a deep network with L2 regularisation."""

import numpy as np


def forward_propagation(X, parameters):
    depth = len(parameters) // 2
    cache = {"A0": X, **parameters}
    for n in range(1, depth + 1):
        Z = parameters[f"W{n}"] @ cache[f"A{n - 1}"] + parameters[f"b{n}"]
        cache[f"A{n}"] = 1 / (1 + np.exp(-Z)) if n == depth else Z * (Z > 0)
    return cache[f"A{depth}"], cache


def compute_cost_with_regularization(AL, Y, parameters, lambd):
    m = Y.shape[1]
    entropy = -np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL)) / m
    squares = sum(np.sum(v**2) for k, v in parameters.items() if k.startswith("W"))
    return entropy + lambd * squares / (2 * m)


def backward_propagation_with_regularization(AL, Y, cache, lambd):
    m = Y.shape[1]
    gradients = {}
    dZ = AL - Y
    for n in range(sum(k.startswith("W") for k in cache), 0, -1):
        W, below = cache[f"W{n}"], cache[f"A{n - 1}"]
        gradients[f"dW{n}"] = dZ @ below.T / m + lambd / m * W
        gradients[f"db{n}"] = dZ.mean(axis=1, keepdims=True)
        dZ = W.T @ dZ * np.int64(below > 0)
    return gradients
