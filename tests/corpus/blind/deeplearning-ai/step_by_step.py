"""My deep network, step by step."""

import numpy as np
from scipy.special import expit


def feed_forward(X, parameters):
    n_layers = len(parameters) // 2
    caches = []
    out = X
    for idx in range(1, n_layers + 1):
        W = parameters["W" + str(idx)]
        Z = np.matmul(W, out) + parameters["b" + str(idx)]
        caches.append((out, W, Z))
        out = expit(Z) if idx == n_layers else np.maximum(Z, 0.0)
    return out, caches


def get_cost(Y_hat, Y):
    return -1 / Y.shape[1] * np.sum(Y * np.log(Y_hat) + (1 - Y) * np.log1p(-Y_hat))


def back_propagate(Y_hat, Y, caches):
    m = Y.shape[1]
    grads = {}
    upstream = Y_hat - Y
    for idx in range(len(caches), 0, -1):
        A_prev, W, Z = caches[idx - 1]
        dZ = upstream if idx == len(caches) else upstream * (Z > 0)
        grads["dW" + str(idx)] = np.matmul(dZ, A_prev.T) / m
        grads["db" + str(idx)] = np.sum(upstream, axis=1, keepdims=True) / m
        upstream = np.matmul(W.T, dZ)
    return grads
