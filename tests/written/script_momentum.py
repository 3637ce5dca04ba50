"""A class with lists of weights, which sums gradients sample by sample and steps with momentum."""

import numpy as np


def sigmoid(z):
    return 1.0 / (1.0 + np.exp(-z))


def sigmoid_prime(z):
    s = sigmoid(z)
    return s * (1 - s)


class Network:
    def __init__(self, sizes):
        self.weights = [np.random.randn(sizes[k + 1], sizes[k]) for k in range(len(sizes) - 1)]
        self.biases = [np.random.randn(size) for size in sizes[1:]]
        self.velocities = [np.zeros_like(p) for p in self.weights + self.biases]

    def feedforward(self, x):
        zs, activations = [], [x]
        for w, b in zip(self.weights, self.biases, strict=True):
            zs.append(w @ activations[-1] + b)
            activations.append(sigmoid(zs[-1]))
        return zs, activations

    def cost(self, data):
        return np.mean([0.5 * np.sum((self.feedforward(x)[1][-1] - y) ** 2) for x, y in data])

    def gradients(self, batch):
        grad_w = [np.zeros_like(w) for w in self.weights]
        grad_b = [np.zeros_like(b) for b in self.biases]
        for x, y in batch:
            zs, activations = self.feedforward(x)
            delta = (activations[-1] - y) * sigmoid_prime(zs[-1])
            for k in range(len(self.weights) - 1, -1, -1):
                grad_w[k] += np.outer(delta, activations[k])
                grad_b[k] += delta
                if k > 0:
                    delta = (self.weights[k].T @ delta) * sigmoid_prime(zs[k - 1])
        return [g / len(batch) for g in grad_w + grad_b]

    def update(self, grads, eta, mu):
        for k, p in enumerate(self.weights + self.biases):
            self.velocities[k] = mu * self.velocities[k] - eta * grads[k]
            p += self.velocities[k]

    def fit(self, data, epochs, batch_size, eta, mu):
        for epoch in range(epochs):
            for start in range(0, len(data), batch_size):
                batch = data[start : start + batch_size]
                self.update(self.gradients(batch), eta, mu)
            if epoch % 10 == 0:
                print(f"epoch {epoch}: cost {self.cost(data):.4f}")


if __name__ == "__main__":
    np.random.seed(7)
    points = np.random.randn(20, 3)
    training_data = [(p, np.array([p[0] > p[1], p[2] > 0], dtype=float)) for p in points]
    net = Network([3, 5, 5, 2])
    net.fit(training_data, epochs=40, batch_size=4, eta=0.5, mu=0.9)
