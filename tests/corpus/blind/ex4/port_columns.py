"""Exercise 4 with the examples in columns."""

import numpy as np


def logistic(z):
    return 0.5 * (1 + np.tanh(z / 2))


def nn_cost(theta, L1, L2, L3, X, y, lmbda):
    m = y.size
    Theta1 = np.reshape(theta[: L2 * (L1 + 1)], (L2, L1 + 1), "F")
    Theta2 = np.reshape(theta[L2 * (L1 + 1) :], (L3, L2 + 1), "F")
    Y = np.identity(L3)[:, y.astype(int).ravel()]

    A1 = np.vstack([np.ones(m), X.T])
    H = logistic(Theta1 @ A1)
    A2 = np.vstack([np.ones(m), H])
    A3 = logistic(Theta2 @ A2)

    R1, R2 = Theta1.copy(), Theta2.copy()
    R1[:, 1] = 0
    R2[:, 1] = 0
    J = -np.sum(np.log(np.where(Y == 1, A3, 1 - A3))) / m
    J += lmbda * (np.sum(R1 * R1) + np.sum(R2 * R2)) / 2 / m

    E3 = A3 - Y
    E2 = Theta2[:, 1:].T @ E3 * H * (1 - H)
    grads = [(E2 @ A1.T + lmbda * R1) / m, (E3 @ A2.T + lmbda * R2) / m]
    return J, np.concatenate([G.flatten("F") for G in grads]).reshape(-1, 1)
