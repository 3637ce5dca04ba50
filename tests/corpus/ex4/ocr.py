import numpy as np

TINY = 1e-8


def activate(z):
    return 1 / (1 + np.exp(-z))


def loss_and_gradient(vec, n_features, n_units, n_classes, X, Y, reg_lambda):
    k = n_units * (n_features + 1)
    V, W = vec[:k].reshape(n_units, -1), vec[k:].reshape(n_classes, -1)
    m = X.shape[0]
    X1 = np.pad(X, ((0, 0), (1, 0)), constant_values=1)
    S = activate(np.einsum("mi,ji->mj", X1, V))
    S1 = np.pad(S, ((0, 0), (1, 0)), constant_values=1)
    P = activate(np.einsum("mj,kj->mk", S1, W))
    V0, W0 = V.copy(), W.copy()
    V0[:, 0] = W0[:, 0] = 0

    loss = -(Y * np.log(P + TINY) + (1 - Y) * np.log(1 - P + TINY)).sum()
    loss += reg_lambda * (np.vdot(V0, V0) + np.vdot(W0, W0)) / 2
    dW = np.einsum("mk,mj->kj", P - Y, S1) + reg_lambda * W0
    dV = np.einsum("mj,mi->ji", (P - Y) @ W[:, 1:] * S * (1 - S), X1) + reg_lambda * V0
    return loss / m, np.concatenate((dV, dW), axis=None) / m
