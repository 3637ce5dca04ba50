import numpy as np
from scipy.special import expit, log_expit


def dsigmoid(z):
    out = np.zeros_like(z)
    for side, sign in ((z > 0, -1), (z < 0, 1)):
        e = np.exp(sign * z[side])
        out[side] = e / (1 + e) ** 2
    return out


def value_and_grad(w, n_in, n_mid, n_out, X, y, l2):
    U = w[: n_mid * (n_in + 1)].reshape(n_mid, n_in + 1)
    V = w[U.size :].reshape(n_out, n_mid + 1)
    T = np.eye(n_out)[y]
    z = X @ U[:, 1:].T + U[:, 0]
    a = expit(z)
    s = a @ V[:, 1:].T + V[:, 0]
    value = -np.sum(T * log_expit(s) + (1 - T) * log_expit(-s))
    value += l2 / 2 * (np.sum(U[:, 1:] ** 2) + np.sum(V[:, 1:] ** 2))

    ds = expit(s) - T
    dz = ds @ V[:, 1:] * dsigmoid(z)
    dU = np.c_[dz.sum(0), dz.T @ X + l2 * U[:, 1:]]
    dV = np.c_[ds.sum(0), ds.T @ a + l2 * V[:, 1:]]
    return value / len(X), np.r_[dU.ravel(), dV.ravel()] / len(X)
