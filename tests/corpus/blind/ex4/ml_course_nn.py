"""Regularised cost of the three-layer classifier."""

import numpy as np
from scipy import special


def with_ones(M):
    return np.column_stack((np.ones(len(M)), M))


def costFunction(weights, inputs, hidden, labels, X, y, lambda_=0.0):
    edge = (inputs + 1) * hidden
    Theta1 = weights[:edge].reshape(inputs + 1, hidden).T
    Theta2 = weights[edge:].reshape(hidden + 1, labels).T
    m = float(len(y))
    Y = np.zeros((len(y), labels))
    Y[np.arange(len(y)), y.ravel() - 1] = 1

    s2 = special.expit(with_ones(X).dot(Theta1.T))
    z3 = with_ones(s2).dot(Theta2.T)
    J = np.sum(np.logaddexp(0, z3) - Y * z3) / m
    J += lambda_ / (2 * m) * sum(np.sum(T[:, 1:] ** 2) for T in (Theta1, Theta2))

    delta3 = special.expit(z3) - Y
    delta2 = delta3.dot(Theta2[:, 1:]) * s2 * (1 - s2)
    grad1 = delta2.T.dot(with_ones(X)) / m
    grad2 = delta3.T.dot(with_ones(s2)) / m
    grad1[:, 1:] += lambda_ / m * Theta1[:, 1:]
    grad2[:, 1:] += lambda_ / m * Theta2[:, 1:]
    return J, np.concatenate([grad1.ravel(), grad2.ravel()])
