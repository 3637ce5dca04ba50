import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(a):
    exp_a = np.exp(a - np.max(a))
    return exp_a / np.sum(exp_a)


class TwoLayerNet:
    def __init__(self, input_size, hidden_size, output_size, weight_init_std=0.01):
        self.params = {}
        self.params["W1"] = np.random.randn(input_size, hidden_size) * weight_init_std
        self.params["b1"] = np.zeros(hidden_size)
        self.params["W2"] = np.random.randn(hidden_size, output_size) * weight_init_std
        self.params["b2"] = np.zeros(output_size)

    def hidden(self, x):
        return sigmoid(x.dot(self.params["W1"]) + self.params["b1"])

    def predict(self, x):
        return softmax(self.hidden(x).dot(self.params["W2"]) + self.params["b2"])

    def loss(self, x, t):
        return -np.sum(t * np.log(self.predict(x))) / x.shape[0]

    def gradient(self, x, t):
        z1 = self.hidden(x)
        dy = (self.predict(x) - t) / x.shape[0]
        da1 = dy.dot(self.params["W2"].T) * (1 - z1) * z1
        return {"W1": x.T.dot(da1), "b1": da1.sum(0), "W2": z1.T.dot(dy), "b2": dy.sum(0)}
