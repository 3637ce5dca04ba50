"""Backpropagation by recursion, for the cross-entropy cost."""

import numpy as np
from scipy.special import expit


class MLP:
    def __init__(self, layout):
        self.weights, self.biases = [], []
        for i in range(1, len(layout)):
            self.weights.append(np.random.randn(layout[i], layout[i - 1]) / layout[i - 1] ** 0.5)
            self.biases.append(np.zeros((layout[i], 1)))

    def backprop(self, x, y):
        db = [None] * len(self.biases)
        dw = [None] * len(self.weights)

        def visit(k, a):
            out = expit(self.weights[k].dot(a) + self.biases[k])
            last = k + 1 == len(self.weights)
            db[k] = out - y if last else visit(k + 1, out) * (out - out**2)
            dw[k] = np.outer(db[k], a)
            return self.weights[k].T.dot(db[k])

        visit(0, x)
        return db, dw
