"""Digit recogniser: sigmoid layers, cross-entropy cost."""

import numpy as np


def sigma(z):
    return 1 / (1 + np.exp(-z))


class NeuralNetwork:
    def __init__(self, sizes):
        pairs = [(sizes[i], sizes[i - 1]) for i in range(1, len(sizes))]
        self.weights = [np.random.standard_normal(shape) for shape in pairs]
        self.biases = [np.random.standard_normal((rows, 1)) for rows, _ in pairs]

    def backprop(self, x, y):
        activations, zs = [x], []
        for w, b in zip(self.weights, self.biases, strict=True):
            z = w.dot(activations[-1])
            zs.append(z)
            activations.append(sigma(z + b))
        nabla_b = [np.zeros(b.shape) for b in self.biases]
        nabla_w = [np.zeros(w.shape) for w in self.weights]
        error = activations[-1] - y
        nabla_b[-1], nabla_w[-1] = error, error.dot(activations[-2].T)
        for back in range(2, len(activations)):
            s = sigma(zs[-back])
            error = self.weights[1 - back].T.dot(error) * s * (1 - s)
            nabla_b[-back], nabla_w[-back] = error, error.dot(activations[-back - 1].T)
        return (nabla_b, nabla_w)
