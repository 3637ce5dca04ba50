import numpy as np


def propagate_forward(X, theta):
    hidden = np.matmul(theta["W1"], X) + theta["b1"]
    A1 = (hidden + np.abs(hidden)) / 2
    A2 = 1 / (1 + np.exp(-np.matmul(theta["W2"], A1) - theta["b2"]))
    return A2, {"X": X, "A1": A1, "W2": theta["W2"]}


def log_loss(A2, Y):
    return float(-np.log(np.where(Y == 1, A2, 1 - A2)).sum() / Y.shape[1])


def propagate_backward(A2, Y, cache):
    scale = 1 / Y.shape[1]
    dZ2 = A2 - Y
    active = np.sign(cache["A1"])
    dZ1 = np.matmul(cache["W2"].T, dZ2) * (active + np.abs(active))
    return {
        "dW2": scale * np.matmul(dZ2, cache["A1"].T),
        "db2": scale * dZ2.sum(axis=1, keepdims=True),
        "dW1": scale * np.matmul(dZ1, cache["X"].T),
        "db1": scale * dZ1.sum(axis=1, keepdims=True),
    }
