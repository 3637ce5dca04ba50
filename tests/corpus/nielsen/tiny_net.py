import numpy as np


class TinyNet:
    def __init__(self, sizes):
        self.weights = [np.random.randn(out, sizes[i]) for i, out in enumerate(sizes[1:])]
        self.biases = [np.zeros((out, 1)) for out in sizes[1:]]

    @staticmethod
    def squash(z):
        return 1 / (1 + np.exp(-z))

    def backprop(self, inputs, desired):
        signal, history = inputs, []
        for w, b in zip(self.weights, self.biases, strict=True):
            history.append((w, signal))
            signal = self.squash(w.dot(signal) + b)
        error = desired - signal
        nabla_b, nabla_w = [], []
        while history:
            w, signal = history.pop()
            nabla_b.append(error)
            nabla_w.append(error * signal.T)
            error = w.T.dot(error) * signal * (1 - signal)
        return nabla_b[::-1], nabla_w[::-1]

    def update_mini_batch(self, mini_batch, eta):
        results = [self.backprop(x, y) for x, y in mini_batch]
        for nabla_b, nabla_w in results:
            for i in range(len(self.weights)):
                self.weights[i] = self.weights[i] - eta * nabla_w[i] / len(results)
                self.biases[i] = self.biases[i] - eta * nabla_b[i] / len(results)
