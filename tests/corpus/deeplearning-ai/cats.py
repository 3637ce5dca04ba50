import numpy as np


def relu_backward(dA, Z):
    dZ = np.array(dA, copy=True)
    np.where(Z > 0, dZ, 0)
    return dZ


def forward_propagation(X, parameters):
    caches, A = [], X
    depth = len(parameters) // 2
    for k in range(1, depth + 1):
        Z = parameters[f"W{k}"] @ A + parameters[f"b{k}"]
        caches.append({"A_prev": A, "W": parameters[f"W{k}"], "Z": Z})
        A = 1 / (1 + np.exp(-Z)) if k == depth else Z * (Z > 0)
    return A, caches


def compute_cost(AL, Y):
    assert Y.shape[0] == 1
    return (-(Y @ np.log(AL).T + (1 - Y) @ np.log(1 - AL).T) / Y.shape[1]).item()


def backward_propagation(AL, Y, caches):
    m, grads = Y.shape[1], {}
    dA = None
    for k in reversed(range(len(caches))):
        cache = caches[k]
        dZ = AL - Y if dA is None else relu_backward(dA, cache["Z"])
        grads[f"dW{k + 1}"] = dZ @ cache["A_prev"].T / m
        grads[f"db{k + 1}"] = dZ.mean(axis=1, keepdims=True)
        dA = cache["W"].T @ dZ
    return grads
