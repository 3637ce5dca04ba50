import numpy as np

FORWARD = {"relu": lambda Z: np.maximum(Z, 0), "sigmoid": lambda Z: 1 / (1 + np.exp(-Z))}
SLOPE = {"relu": lambda A: A > 0, "sigmoid": lambda A: A * (1 - A)}


def forward_pass(X, parameters):
    names = ["relu"] * (len(parameters) // 2 - 1) + ["sigmoid"]
    caches, A = [], X
    for layer, name in enumerate(names, start=1):
        W, A_prev = parameters[f"W{layer}"], A
        A = FORWARD[name](W @ A_prev + parameters[f"b{layer}"])
        caches.append((layer, name, W, A_prev, A))
    return A, caches


def loss(AL, Y):
    per_sample = np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL), axis=0)
    return -per_sample.mean()


def backward_pass(AL, Y, caches):
    grads = {}
    dA = AL - Y
    for layer, name, W, A_prev, A in caches[::-1]:
        dZ = dA * SLOPE[name](A)
        grads[f"dW{layer}"] = dZ @ A_prev.T / Y.shape[1]
        grads[f"db{layer}"] = dZ.mean(axis=1, keepdims=True)
        dA = W.T @ dZ
    return grads
