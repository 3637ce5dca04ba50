"""Two layers are enough for the moons data."""

import numpy as np


def forward(X, p):
    Z1 = p["W1"] @ X + p["b1"]
    A1 = np.clip(Z1, 0, None)
    Z2 = p["W2"] @ A1 + p["b2"]
    A2 = 1.0 / (1.0 + np.exp(-Z2))
    return A2, (X, Z1, A1, p["W2"])


def cost(A2, Y):
    logprobs = np.multiply(np.log(A2), Y) + np.multiply(np.log(1 - A2), 1 - Y)
    return -logprobs.sum(axis=0).mean()


def backward(A2, Y, cache):
    X, Z1, A1, W2 = cache
    m = X.shape[1]
    dZ2 = (A2 - Y) / m
    dZ1 = (W2.T @ dZ2) * (Z1 > 0)
    return {
        "dW1": (1 / m) * dZ1 @ X.T,
        "db1": np.mean(dZ1, axis=1, keepdims=True),
        "dW2": (1 / m) * dZ2 @ A1.T,
        "db2": np.mean(dZ2, axis=1, keepdims=True),
    }
