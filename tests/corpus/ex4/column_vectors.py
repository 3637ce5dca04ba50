# ruff: noqa: F401
import numpy as np
from displayData import displayData


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def J_and_grad(thetaVec, n1, n2, n3, X, y, lmd):
    thetaVec = np.asmatrix(thetaVec).reshape(-1, 1)
    T1 = thetaVec[: n2 * (n1 + 1)].reshape((n2, n1 + 1), order="F")
    T2 = thetaVec[n2 * (n1 + 1) :].reshape((n3, n2 + 1), order="F")
    m = X.shape[0]
    J = np.matrix(0.0)
    G1, G2 = np.zeros_like(T1), np.zeros_like(T2)
    for i in range(m):
        target = np.matrix(np.zeros((n3, 1)))
        target[int(y[i, 0]) - 1] = 1
        a1 = np.vstack([[1], np.matrix(X[i]).T])
        s = sigmoid(T1 * a1)
        a2 = np.vstack([[1], s])
        h = sigmoid(T2 * a2)
        J -= target.T * np.log(h) + (1 - target).T * np.log(1 - h)
        G2 += (h - target) * a2.T
        G1 += np.multiply(T2[:, 1:].T * (h - target), np.multiply(s, 1 - s)) * a1.T
    for T, G in ((T1, G1), (T2, G2)):
        J += lmd / 2 * np.power(T[:, 1:], 2).sum()
        G[:, 1:] += lmd * T[:, 1:]
    return J / m, np.vstack([G1.T.reshape(-1, 1), G2.T.reshape(-1, 1)]) / m
