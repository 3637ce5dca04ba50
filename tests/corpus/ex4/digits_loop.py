import numpy as np


def g(z):
    return 1 / (1 + np.exp(-z))


def nn_cost(params, n_in, n_hid, n_out, X, y, lmbda):
    T1 = np.reshape(params[: n_hid * (n_in + 1)], (n_hid, n_in + 1), "F")
    T2 = np.reshape(params[n_hid * (n_in + 1) :], (n_out, n_hid + 1), "F")
    m = X.shape[0]
    J = 0.0
    D1, D2 = np.zeros(T1.shape), np.zeros(T2.shape)
    for t in range(m):
        a1 = np.append(1, X[t])
        a2 = np.append(1, g(T1.dot(a1)))
        a3 = g(T2.dot(a2))
        yt = (np.arange(1, n_out + 1) == y[t]).astype(float)
        J -= yt.dot(np.log(a3)) + (1 - yt).dot(np.log(1 - a3))
        d3 = a3 - yt
        d2 = (T2.T.dot(d3) * a2 * (1 - a2))[1:]
        D1 = (D1 + np.outer(d2, a1)) / m
        D2 = (D2 + np.outer(d3, a2)) / m
        D1[:, 1:] += lmbda / m * T1[:, 1:]
        D2[:, 1:] += lmbda / m * T2[:, 1:]
    J = J / m + lmbda * (np.sum(T1[:, 1:] ** 2) + np.sum(T2[:, 1:] ** 2)) / (2 * m)
    return J, np.hstack((D1.flatten("F"), D2.flatten("F")))
