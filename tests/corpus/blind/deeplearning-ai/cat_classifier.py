"""L-layer network: [LINEAR -> RELU] * (L - 1) -> LINEAR -> SIGMOID."""

import numpy as np


def L_model_forward(X, parameters):
    L = len(parameters) // 2
    A, caches = X, []
    for i in range(1, L + 1):
        W, b = parameters["W" + str(i)], parameters["b" + str(i)]
        Z = np.dot(W, A) + b
        caches.append(((A, W, b), Z))
        A = np.maximum(0, Z) if i < L else 1 / (1 + np.exp(-Z))
    return A, caches


def compute_cost(AL, Y):
    m = Y.shape[1]
    return np.squeeze(-(np.dot(Y, np.log(AL).T) + np.dot(1 - Y, np.log(1 - AL).T)) / m)


def linear_backward(dZ, cache):
    A_prev, W, _ = cache
    m = A_prev.shape[1]
    return np.dot(W.T, dZ), np.dot(dZ, A_prev.T) / m, np.sum(dZ, axis=1, keepdims=True) / m


def L_model_backward(AL, Y, caches):
    grads = {}
    Y = Y.reshape(AL.shape)
    dA = -(np.divide(Y, AL) - np.divide(1 - Y, 1 - AL))
    for i in reversed(range(len(caches))):
        linear, Z = caches[i]
        dZ = dA * AL * (1 - AL) if i == len(caches) - 1 else np.where(Z > 0, dA, 0)
        dA, grads["dW" + str(i + 1)], grads["db" + str(i + 1)] = linear_backward(dZ, linear)
        grads["dA" + str(i)] = dA
    return grads
