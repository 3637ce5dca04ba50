import numpy as np


def logistic(z):
    return 1 / (1 + np.exp(-z))


class BatchNetwork:
    """Sends a whole mini-batch through at once, a column for each sample."""

    def __init__(self, sizes):
        self.biases = [np.zeros((n, 1)) for n in sizes[1:]]
        self.weights = [np.random.randn(n, sizes[i]) for i, n in enumerate(sizes[1:])]

    def feedforward(self, a):
        for i, w in enumerate(self.weights):
            a = logistic(w.dot(a) + self.biases[i])
        return a

    def update_mini_batch(self, batch, eta, lmbda, n):
        inputs, targets = (np.concatenate(side, axis=1) for side in zip(*batch, strict=True))
        trail = [inputs]
        for i, w in enumerate(self.weights):
            trail.append(logistic(w.dot(trail[i]) + self.biases[i]))
        delta = trail[-1] - targets
        for i in range(len(self.weights))[::-1]:
            w, a = self.weights[i], trail[i]
            self.weights[i] = w - eta * (delta.dot(a.T) / len(batch) + lmbda / n * w)
            self.biases[i] = self.biases[i] - eta * delta.mean(axis=1, keepdims=True)
            delta = w.T.dot(delta) * a * (1 - a)
