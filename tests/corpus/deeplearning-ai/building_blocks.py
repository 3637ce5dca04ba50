# ruff: noqa: F401
import h5py
import numpy as np


def linear_activation_forward(A_prev, W, b, activation):
    Z = W.dot(A_prev) + b
    A = np.maximum(0, Z) if activation == "relu" else 1 / (1 + np.exp(-Z))
    return A, ((A_prev, W, b), Z)


def linear_activation_backward(dA, cache, activation):
    (A_prev, W, _), Z = cache
    if activation == "relu":
        dZ = dA * (Z >= 0)
    else:
        s = 1 / (1 + np.exp(-Z))
        dZ = dA * s * (1 - s)
    m = A_prev.shape[1]
    return W.T.dot(dZ), dZ.dot(A_prev.T) / m, dZ.sum(axis=1, keepdims=True) / m


def L_model_forward(X, parameters):
    L = len(parameters) // 2
    A, caches = X, []
    for i in range(1, L + 1):
        kind = "sigmoid" if i == L else "relu"
        A, cache = linear_activation_forward(A, parameters[f"W{i}"], parameters[f"b{i}"], kind)
        caches.append(cache)
    assert A.shape == (1, X.shape[1])
    return A, caches


def compute_cost(AL, Y):
    return -(np.dot(Y, np.log(AL).T) + np.dot(1 - Y, np.log(1 - AL).T)) / Y.shape[1]


def L_model_backward(AL, Y, caches):
    L = len(caches)
    grads = {f"dA{L}": np.divide(1 - Y, 1 - AL) - np.divide(Y, AL)}
    for i in range(L, 0, -1):
        grads[f"dA{i - 1}"], grads[f"dW{i}"], grads[f"db{i}"] = linear_activation_backward(
            grads[f"dA{i}"], caches[i - 1], "sigmoid" if i == L else "relu"
        )
    return grads
