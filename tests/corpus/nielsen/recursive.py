import mnist_loader
import numpy as np
from scipy.special import expit


class Perceptrons:
    def __init__(self, shape):
        self.biases = [np.random.randn(rows, 1) for rows in shape[1:]]
        self.weights = [np.random.randn(rows, shape[i]) for i, rows in enumerate(shape[1:])]

    def _descend(self, depth, a, y):
        """The deltas and inputs of this layer and all above it."""
        z = self.weights[depth] @ a + self.biases[depth]
        if depth + 1 == len(self.weights):
            return [(expit(z) - y, a)]
        above = self._descend(depth + 1, expit(z), y)
        return [(self.weights[depth + 1].T @ above[0][0] * expit(z) * expit(-z), a), *above]

    def backprop(self, x, y):
        pairs = self._descend(0, x, y)
        return [d for d, _ in pairs], [np.outer(d, a) for d, a in pairs]


training_data, _, _ = mnist_loader.load_data_wrapper()
net = Perceptrons([784, 30, 10])
for image, digit in training_data:
    nabla_b, nabla_w = net.backprop(image, digit)
    for i in range(2):
        net.biases[i] -= 0.1 * nabla_b[i]
        net.weights[i] -= 0.1 * nabla_w[i]
