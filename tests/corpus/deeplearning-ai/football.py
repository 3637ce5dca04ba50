import numpy as np


def forward(X, parameters):
    W1, b1, W2, b2, W3, b3 = (parameters[p + n] for n in "123" for p in "Wb")
    A1 = np.maximum(0, W1 @ X + b1)
    A2 = np.maximum(0, W2 @ A1 + b2)
    A3 = 1 / (1 + np.exp(-(W3 @ A2 + b3)))
    return A3, (X, A1, A2, W2, W3)


def compute_cost(A3, Y, parameters, lambd):
    m = Y.shape[1]
    cost = np.sum(-np.log(A3) * Y - np.log(1 - A3) * (1 - Y)) / m
    return cost + lambd / (2 * m) * sum(np.sum(parameters["W" + n] ** 2) for n in "123")


def backward(A3, Y, cache, lambd):
    X, A1, A2, W2, W3 = cache
    m = X.shape[1]
    dZ3 = 1.0 / m * (A3 - Y)
    dZ2 = W3.T @ dZ3 * (A2 > 0)
    dZ1 = W2.T @ dZ2 * (A1 > 0)
    grads = {}
    for n, dZ, A in (("1", dZ1, X), ("2", dZ2, A1), ("3", dZ3, A2)):
        grads["dW" + n] = 1.0 / m * dZ @ A.T
        grads["db" + n] = 1.0 / m * np.sum(dZ, axis=1, keepdims=True)
    return grads
