import numpy as np


def sig(x):
    return 1.0 / (1.0 + np.exp(-x))


def costAndGrad(unrolled, nInput, nHidden, nClasses, X, y, lamb):
    edge = (nInput + 1) * nHidden
    t1 = unrolled[:edge].reshape(nHidden, nInput + 1)
    t2 = unrolled[edge:].reshape(nClasses, nHidden + 1)
    m = y.size
    ones = np.ones((m, 1))
    Y = np.identity(nClasses)[y.flatten() - 1]

    a1 = np.concatenate([ones, X], axis=1)
    a2 = np.concatenate([ones, sig(a1.dot(t1.T))], axis=1)
    a3 = sig(a2.dot(t2.T))
    e3 = a3 - Y
    e2 = (e3.dot(t2) * a2 * (1 - a2))[:, 1:]

    # the first column is not regularised
    t1[:, 0] = 0
    t2[:, 0] = 0
    J = np.sum(-Y * np.log(a3) - (1 - Y) * np.log(1 - a3)) / m
    J += lamb / 2 / m * (np.sum(t1 * t1) + np.sum(t2 * t2))
    g1 = (e2.T.dot(a1) + lamb * t1) / m
    g2 = (e3.T.dot(a2) + lamb * t2) / m
    return J, np.append(g1, g2)
