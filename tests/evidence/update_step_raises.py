"""The step takes the pair that `backprop` returns in the wrong order."""

import numpy as np


class Network:
    def __init__(self, sizes):
        self.weights = [np.random.randn(*shape) for shape in zip(sizes[1:], sizes, strict=False)]
        self.biases = [np.random.randn(n, 1) for n in sizes[1:]]

    def backprop(self, x, y):
        outs = [x]
        for W, b in zip(self.weights, self.biases, strict=False):
            outs.append(1 / (1 + np.exp(-W @ outs[-1] - b)))
        delta, db, dW = outs[-1] - y, [], []
        for W, below in zip(self.weights[::-1], outs[-2::-1], strict=False):
            db.insert(0, delta)
            dW.insert(0, delta @ below.T)
            delta = W.T @ delta * below * (1 - below)
        return db, dW

    def update_mini_batch(self, batch, eta, lmbda, n):
        answers = [self.backprop(x, y) for x, y in batch]
        for i, W in enumerate(self.weights):
            self.weights[i] = W - eta * (lmbda / n * W + np.mean([dW[i] for dW, db in answers], 0))
            self.biases[i] = self.biases[i] - eta * np.mean([db[i] for dW, db in answers], 0)
