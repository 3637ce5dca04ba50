"""A network after chapter 3, with cross-entropy and weight decay."""

import numpy as np


def sigmoid(z):
    return 1.0 / (1.0 + np.exp(-z))


class Network:
    def __init__(self, sizes):
        self.sizes = sizes
        self.biases = [np.random.randn(n, 1) for n in sizes[1:]]
        self.weights = [np.random.randn(n, sizes[i]) for i, n in enumerate(sizes[1:])]

    def feedforward(self, a):
        for b, w in zip(self.biases, self.weights, strict=True):
            a = sigmoid(w @ a + b)
        return a

    def backprop(self, x, y):
        trail = [x]
        for b, w in zip(self.biases, self.weights, strict=True):
            trail.append(sigmoid(w @ trail[-1] + b))
        delta = trail.pop() - y
        nabla_b, nabla_w = [], []
        for w in reversed(self.weights):
            a = trail.pop()
            nabla_b.insert(0, delta)
            nabla_w.insert(0, delta @ a.T)
            delta = (w.T @ delta) * a * (1 - a)
        return nabla_b, nabla_w

    def update_mini_batch(self, mini_batch, eta, lmbda, n):
        found = [self.backprop(x, y) for x, y in mini_batch]
        rate = eta / len(mini_batch)
        for i, w in enumerate(self.weights):
            self.weights[i] = (1 - eta * lmbda / n) * w - rate * sum(f[1][i] for f in found)
            self.biases[i] = self.biases[i] - rate * sum(f[0][i] for f in found)

    def total_cost(self, data, lmbda):
        cost = 0.5 * lmbda * sum(np.sum(w**2) for w in self.weights)
        for x, y in data:
            a = self.feedforward(x)
            cost -= np.sum(y * np.log(a) + (1 - y) * np.log(1 - a))
        return cost / len(data)
