"""The gradient is right. The loss raises."""

import numpy as np


def _run(thetas, X):
    A = np.c_[np.ones(len(X)), X]
    H = np.c_[np.ones(len(X)), 1 / (1 + np.exp(-A @ thetas[0].T))]
    return A, H, 1 / (1 + np.exp(-H @ thetas[1].T))


def _split(flat, n_in, n_hidden, n_out):
    cut = n_hidden * (n_in + 1)
    return flat[:cut].reshape(n_hidden, -1), flat[cut:].reshape(n_out, -1)


def cost(params, n_in, n_hidden, n_out, X, Y):
    P = _run(_split(params, n_in, n_hidden, n_out), X)[2]
    return float(-(Y * np.log(P) + (1 - Y) * np.log(1 - P)).sum(keepdims=True).ravel().tolist())


def gradient(params, n_in, n_hidden, n_out, X, Y):
    thetas = _split(params, n_in, n_hidden, n_out)
    A, H, P = _run(thetas, X)
    top = (P - Y) / len(X)
    low = (top @ thetas[1] * H * (1 - H))[:, 1:]
    return np.r_[(low.T @ A).ravel(), (top.T @ H).ravel()]
