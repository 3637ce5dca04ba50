import numpy as np


class Net:
    def __init__(self, layers):
        self.num_layers = len(layers)
        self.weights = [np.random.randn(layers[i + 1], layers[i]) for i in range(len(layers) - 1)]
        self.biases = [np.random.randn(size, 1) for size in layers[1:]]

    def backprop(self, x, y):
        acts = [x]
        for i in range(self.num_layers - 1):
            acts.append(sigmoid(np.dot(self.weights[i], acts[i]) + self.biases[i]))
        grad_b = [None] * len(self.biases)
        grad_w = [None] * len(self.weights)
        error = acts[-1] - y
        for i in range(self.num_layers - 2, -1, -1):
            grad_b[i] = error
            grad_w[i] = np.dot(error, acts[i].T)
            if i:
                error = np.dot(self.weights[i].T, error) * sigmoid_prime(acts[i])
        return grad_b, grad_w


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def sigmoid_prime(z):
    s = sigmoid(z)
    return s - s * s
