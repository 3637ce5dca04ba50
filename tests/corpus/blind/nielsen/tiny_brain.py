"""A tiny feed-forward network trained on cross-entropy."""

import numpy as np


def squash(z):
    return np.reciprocal(1 + np.exp(-z))


def squash_slope(output):
    return 1 - output**2


class Brain:
    def __init__(self, sizes):
        self.depth = len(sizes) - 1
        self.weights = [np.random.rand(sizes[d + 1], sizes[d]) - 0.5 for d in range(self.depth)]
        self.biases = [np.zeros((sizes[d + 1], 1)) for d in range(self.depth)]

    def outputs(self, x):
        seen = [x]
        for d in range(self.depth):
            seen.append(squash(self.weights[d] @ seen[d] + self.biases[d]))
        return seen

    def backprop(self, x, y):
        seen = self.outputs(x)
        deltas = [seen[-1] - y]
        for d in range(self.depth - 1, 0, -1):
            deltas = [self.weights[d].T @ deltas[0] * squash_slope(seen[d]), *deltas]
        return deltas, [deltas[d] @ seen[d].T for d in range(self.depth)]
