"""The backward pass lacks a transpose, so it raises."""

import numpy as np


def sigmoid(Z):
    return 1 / (1 + np.exp(-Z))


def relu(Z):
    return np.maximum(0, Z)


def L_model_forward(X, parameters):
    caches, A = [], X
    L = len(parameters) // 2
    for k in range(1, L + 1):
        W, b = parameters["W" + str(k)], parameters["b" + str(k)]
        Z = W @ A + b
        caches.append((A, W, Z))
        A = sigmoid(Z) if k == L else relu(Z)
    return A, caches


def compute_cost(AL, Y):
    m = Y.shape[1]
    return -np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL)) / m


def L_model_backward(AL, Y, caches):
    grads, L, m = {}, len(caches), Y.shape[1]
    dZ = AL - Y
    for k in range(L, 0, -1):
        A_prev, W, _Z = caches[k - 1]
        grads["dW" + str(k)] = dZ @ A_prev.T / m
        grads["db" + str(k)] = np.sum(dZ, axis=1, keepdims=True) / m
        if k > 1:
            dZ = (W @ dZ) * (caches[k - 2][2] > 0)
    return grads
