import numpy as np


def sigma(z):
    return 1 / (1 + np.exp(-z))


class CrossEntropyCost:
    @staticmethod
    def fn(a, y):
        return -np.sum(y * np.log(a) + (1 - y) * np.log(1 - a))

    @staticmethod
    def delta(z, a, y):
        return (a - y) * sigma(z) * (1 - sigma(z))


class Network:
    def __init__(self, sizes, cost=CrossEntropyCost):
        self.cost = cost
        self.biases = [np.random.randn(k, 1) for k in sizes[1:]]
        self.weights = [np.random.randn(k, sizes[j]) for j, k in enumerate(sizes[1:])]

    def feedforward(self, a):
        for j, w in enumerate(self.weights):
            a = sigma(w @ a + self.biases[j])
        return a

    def backprop(self, x, y):
        acts = [x]
        for j, w in enumerate(self.weights):
            z = w @ acts[j] + self.biases[j]
            acts.append(sigma(z))
        deltas = [self.cost.delta(z, acts[-1], y)]
        for j in range(len(self.weights) - 1, 0, -1):
            deltas.insert(0, self.weights[j].T @ deltas[0] * acts[j] * (1 - acts[j]))
        return deltas, [d @ acts[j].T for j, d in enumerate(deltas)]

    def update_mini_batch(self, mini_batch, eta, lmbda, n):
        all_b, all_w = zip(*(self.backprop(x, y) for x, y in mini_batch), strict=True)
        for store, found in ((self.biases, all_b), (self.weights, all_w)):
            for j, value in enumerate(store):
                store[j] = (1 - eta * lmbda / n) * value - eta * np.mean([g[j] for g in found], 0)

    def total_cost(self, data, lmbda):
        fit = sum(self.cost.fn(self.feedforward(x), y) for x, y in data)
        return (fit + lmbda / 2 * sum(np.linalg.norm(w) ** 2 for w in self.weights)) / len(data)
