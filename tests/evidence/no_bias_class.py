"""A right network without biases, for a summed squared loss."""

import numpy as np


class Net:
    def __init__(self):
        self.W1, self.W2 = np.ones((4, 5)), np.ones((5, 1))

    def forward(self, X):
        self.H = 1 / (1 + np.exp(-X @ self.W1))
        return 1 / (1 + np.exp(-self.H @ self.W2))

    def loss(self, X, y):
        return ((self.forward(X) - y) ** 2).sum() / 2

    def gradient(self, X, y):
        P = self.forward(X)
        top = (P - y) * P * (1 - P)
        return X.T @ (top @ self.W2.T * self.H * (1 - self.H)), self.H.T @ top
