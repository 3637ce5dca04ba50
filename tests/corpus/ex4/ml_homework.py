import numpy as np


def logistic(z):
    return 1 / (1 + np.exp(-z))


def forward(weights, s1, s2, s3, X):
    W1 = weights[: s2 * (s1 + 1)].reshape(s1 + 1, s2).T
    W2 = weights[s2 * (s1 + 1) :].reshape(s2 + 1, s3).T
    A1 = np.vstack([np.ones(len(X)), X.T])
    A2 = np.vstack([np.ones(len(X)), logistic(W1 @ A1)])
    return W1, W2, A1, A2, logistic(W2 @ A2)


def computeCost(weights, s1, s2, s3, X, y, Lambda):
    W1, W2, _, _, H = forward(weights, s1, s2, s3, X)
    Y = np.arange(1, s3 + 1)[:, None] == y.ravel()
    last = W1.shape[1]
    squares = np.sum(W1[:, 1:last] ** 2) + np.sum(W2[:, 1:last] ** 2)
    return (-np.log(np.where(Y, H, 1 - H)).sum() + Lambda / 2 * squares) / len(X)


def computeGradient(weights, s1, s2, s3, X, y, Lambda):
    W1, W2, A1, A2, H = forward(weights, s1, s2, s3, X)
    D3 = H - (np.arange(1, s3 + 1)[:, None] == y.ravel())
    D2 = (W2.T @ D3 * A2 * (1 - A2))[1:]
    G1, G2 = D2 @ A1.T, D3 @ A2.T
    G1[:, 1:] += Lambda * W1[:, 1:]
    G2[:, 1:] += Lambda * W2[:, 1:]
    return np.concatenate([G1.T.ravel(), G2.T.ravel()]) / len(X)
