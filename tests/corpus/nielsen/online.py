import numpy as np
from scipy.special import expit


class Network:
    def __init__(self, sizes):
        rng = np.random.default_rng(1)
        self.weights = [rng.normal(size=(n, sizes[i])) for i, n in enumerate(sizes[1:])]
        self.biases = [rng.normal(size=(n, 1)) for n in sizes[1:]]

    def activations(self, x):
        seen = [x]
        for w, b in zip(self.weights, self.biases, strict=True):
            seen.append(expit(w @ seen[-1] + b))
        return seen

    def feedforward(self, x):
        return self.activations(x)[-1]

    def update_mini_batch(self, mini_batch, eta):
        X = np.hstack([x for x, _ in mini_batch])
        Y = np.hstack([y for _, y in mini_batch])
        seen = self.activations(X)
        delta = (seen[-1] - Y) / len(mini_batch)
        for i in reversed(range(len(self.weights))):
            self.weights[i] -= eta * delta @ seen[i].T
            self.biases[i] -= eta * delta.sum(axis=1, keepdims=True)
            delta = self.weights[i].T @ delta * seen[i] * (1 - seen[i])
