"""The last line makes a ragged array. With other labels, an earlier line raises."""

import numpy as np


def squash(z):
    return 1.0 / (1.0 + np.exp(-z))


def cost(params, n_in, n_hidden, n_out, X, Y, lam):
    cut = n_hidden * (n_in + 1)
    thetas = params[:cut].reshape(n_hidden, -1), params[cut:].reshape(n_out, -1)
    A = np.c_[np.ones(len(X)), X]
    H = np.c_[np.ones(len(X)), squash(A @ thetas[0].T)]
    Z = H @ thetas[1].T
    top = (squash(Z) - Y) / len(X)
    low = (top @ thetas[1] * H * (1 - H))[:, 1:]
    free = [np.c_[np.zeros(len(t)), t[:, 1:]] for t in thetas]
    J = (np.logaddexp(0, Z) - Y * Z).sum() + lam / 2.0 * sum((f**2).sum() for f in free)
    grads = [low.T @ A + lam * free[0] / len(X), top.T @ H + lam * free[1] / len(X)]
    return J / len(X), np.array([g.ravel() for g in grads])
