import numpy as np


def forward_prop(X, parameters):
    caches, A = [], X
    L = len(parameters) // 2
    for n in range(1, L + 1):
        W = parameters[f"W{n}"]
        Z = W @ A + parameters[f"b{n}"]
        caches.append((A, W))
        A = np.maximum(Z, 0) if n != L else 1 / (1 + np.exp(-Z))
    return A, caches


def compute_cost_with_regularization(AL, Y, parameters, lambd):
    m = Y.shape[1]
    entropy = -np.sum(Y * np.log(AL) + (1 - Y) * np.log1p(-AL)) / m
    squares = sum(np.sum(np.square(v)) for k, v in parameters.items() if k.startswith("W"))
    return entropy + lambd * squares / (2 * m)


def backward_prop_with_regularization(AL, Y, caches, lambd):
    m = Y.shape[1]
    gradients = {}
    dZ = AL - Y
    for n in range(len(caches), 0, -1):
        A, W = caches[n - 1]
        gradients[f"dW{n}"] = (dZ @ A.T + lambd * W) / m
        gradients[f"db{n}"] = np.mean(dZ, axis=1, keepdims=True)
        dZ = (W.T @ dZ) * np.int64(A > 0)
    return gradients
