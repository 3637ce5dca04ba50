"""`backward` returns no db2. Its helper is right."""

import numpy as np


def forward(X, params):
    H = np.maximum(params["W1"] @ X + params["b1"], 0)
    AL = 1 / (1 + np.exp(-params["W2"] @ H - params["b2"]))
    return AL, [(X, params["W1"], params["b1"]), (H, params["W2"], params["b2"])]


def cost(AL, Y):
    return -np.log(np.where(Y == 1, AL, 1 - AL)).sum() / Y.shape[1]


def backward_layer(delta, cache):
    below, W, _ = cache
    return W.T @ delta, delta @ below.T, delta.sum(1, keepdims=True)


def backward(AL, Y, caches):
    down, dW2, db2 = backward_layer((AL - Y) / Y.shape[1], caches[1])
    _, dW1, db1 = backward_layer(down * (caches[1][0] > 0), caches[0])
    return {"dW1": dW1, "db1": db1, "dW2": dW2, ("db", "2"): db2}
