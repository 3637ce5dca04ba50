import numpy as np
from dataset.mnist import load_mnist


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def sigmoid_grad(x):
    return sigmoid(x) * (1 - sigmoid(x))


class Net:
    def __init__(self, input_size, hidden_size, output_size, std=0.01):
        self.params = {"b1": np.zeros(hidden_size), "b2": np.zeros(output_size)}
        self.params["W1"] = std * np.random.randn(input_size, hidden_size)
        self.params["W2"] = std * np.random.randn(hidden_size, output_size)

    def predict(self, x):
        self.z1 = sigmoid(np.dot(x, self.params["W1"]) + self.params["b1"])
        a2 = np.dot(self.z1, self.params["W2"]) + self.params["b2"]
        e = np.exp(a2 - a2.max(axis=1).reshape(-1, 1))
        return e / e.sum(axis=1).reshape(-1, 1)

    def loss(self, x, t):
        return -np.sum(t * np.log(self.predict(x))) / len(t)

    def gradient(self, x, t):
        dy = self.predict(x) - t
        da1 = sigmoid_grad(self.z1) * np.dot(dy, self.params["W2"].T)
        weights = {"W1": np.dot(x.T, da1), "W2": np.dot(self.z1.T, dy)}
        return weights | {"b1": np.sum(da1, axis=0), "b2": np.sum(dy, axis=0)}


(x_train, t_train), _ = load_mnist(normalize=True, one_hot_label=True)
network = Net(784, 50, 10)
for _ in range(10000):
    batch = np.random.choice(len(x_train), 100)
    for key, slope in network.gradient(x_train[batch], t_train[batch]).items():
        network.params[key] -= 0.1 * slope
