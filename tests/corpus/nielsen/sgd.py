import numpy as np
from scipy.special import expit


class NeuralNetwork:
    def __init__(self, layer_sizes):
        self.weights, self.biases = [], []
        for k in range(1, len(layer_sizes)):
            self.weights.append(np.random.randn(layer_sizes[k], layer_sizes[k - 1]))
            self.biases.append(np.random.randn(layer_sizes[k], 1))

    def backprop(self, x, y):
        a = {0: x}
        depth = len(self.weights)
        for k in range(depth):
            a[k + 1] = expit(self.weights[k] @ a[k] + self.biases[k])
        d = {depth: a[depth] - y}
        for k in range(depth - 1, 0, -1):
            d[k] = a[k] * (1 - a[k]) * (self.weights[k].T @ d[k + 1])
        return [d[k + 1] for k in range(depth)], [d[k + 1] @ a[k].T for k in range(depth)]

    def update_mini_batch(self, mini_batch, eta, lmbda, n):
        sum_b = [np.zeros(b.shape) for b in self.biases]
        sum_w = [np.zeros(w.shape) for w in self.weights]
        for x, y in mini_batch:
            db, dw = self.backprop(x, y)
            for k in range(len(db)):
                sum_b[k] += db[k]
                sum_w[k] += dw[k]
        for k in range(len(sum_w)):
            self.weights[k] *= 1 - eta * lmbda
            self.weights[k] -= eta / len(mini_batch) * sum_w[k]
            self.biases[k] -= eta / len(mini_batch) * sum_b[k]
