"""A right gradient of the squared loss, which nothing in the file names."""

import numpy as np


class Net:
    def __init__(self, sizes):
        self.weights = [np.ones(shape) for shape in zip(sizes[1:], sizes, strict=False)]
        self.biases = [np.ones((n, 1)) for n in sizes[1:]]

    def backprop(self, x, y):
        outs = [x]
        for W, b in zip(self.weights, self.biases, strict=False):
            outs.append(1 / (1 + np.exp(-W @ outs[-1] - b)))
        down, db, dW = outs[-1] - y, [], []
        for i in reversed(range(len(self.weights))):
            db.insert(0, down * outs[i + 1] * (1 - outs[i + 1]))
            dW.insert(0, db[0] @ outs[i].T)
            down = self.weights[i].T @ db[0]
        return db, dW
