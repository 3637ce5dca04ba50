"""Chapter 3: switching to the cross-entropy cost."""

import numpy as np


def sigmoid(z):
    return 1.0 / (1.0 + np.exp(-z))


def sigmoid_prime(z):
    return sigmoid(z) * (1 - sigmoid(z))


class Network:
    def __init__(self, sizes):
        self.num_layers = len(sizes)
        self.biases = [np.random.randn(s, 1) for s in sizes[1:]]
        self.weights = [np.random.randn(sizes[i + 1], sizes[i]) for i in range(len(sizes) - 1)]

    def feedforward(self, a):
        for i in range(self.num_layers - 1):
            a = sigmoid(np.dot(self.weights[i], a) + self.biases[i])
        return a

    def cost(self, a, y):
        return np.sum(-y * np.log(a) - (1 - y) * np.log(1 - a))

    def cost_derivative(self, a, y):
        return a - y

    def backprop(self, x, y):
        acts, zs = [x], []
        for i in range(self.num_layers - 1):
            zs.append(np.dot(self.weights[i], acts[i]) + self.biases[i])
            acts.append(sigmoid(zs[i]))
        nabla_b, nabla_w = [], []
        signal = self.cost_derivative(acts[-1], y)
        for i in reversed(range(self.num_layers - 1)):
            delta = signal * sigmoid_prime(zs[i])
            nabla_b.append(delta)
            nabla_w.append(np.dot(delta, acts[i].transpose()))
            signal = np.dot(self.weights[i].transpose(), delta)
        return nabla_b[::-1], nabla_w[::-1]
