import numpy as np


def L_model_forward(X, parameters):
    L = len(parameters) // 2
    A, caches = X, []
    for i in range(1, L + 1):
        W, b = parameters["W" + str(i)], parameters["b" + str(i)]
        Z = np.dot(W, A) + b
        caches.append((A, W, Z))
        A = np.maximum(0, Z) if i < L else 1 / (1 + np.exp(-Z))
    return A, caches


def compute_cost(AL, Y):
    m = Y.shape[1]
    return np.squeeze(-np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL)) / m)


def L_model_backward(AL, Y, caches):
    grads = {}
    m = Y.shape[1]
    dZ = AL - Y
    for i in range(len(caches), 0, -1):
        A_prev, W, _ = caches[i - 1]
        grads["dW" + str(i)] = np.dot(dZ, A_prev.T) / m
        grads["db" + str(i)] = np.sum(dZ, axis=1, keepdims=True) / m
        if i > 1:
            dZ = np.dot(W.T, dZ) * (caches[i - 2][2] > 0)
    return grads
