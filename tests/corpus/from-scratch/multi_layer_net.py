import numpy as np
from scipy.special import log_softmax


class MultiLayerNet:
    def __init__(self, input_size, hidden_size_list, output_size):
        sizes = [input_size, *hidden_size_list, output_size]
        self.depth = len(sizes) - 1
        self.params = {}
        for i in range(1, len(sizes)):
            he = np.sqrt(2 / sizes[i - 1])
            self.params[f"W{i}"] = he * np.random.randn(sizes[i - 1], sizes[i])
            self.params[f"b{i}"] = np.zeros(sizes[i])

    def predict(self, x):
        self.inputs = {}
        for i in range(1, self.depth + 1):
            self.inputs[i] = x if i == 1 else np.maximum(x, 0)
            x = self.inputs[i] @ self.params[f"W{i}"] + self.params[f"b{i}"]
        return x

    def loss(self, x, t):
        return -log_softmax(self.predict(x), axis=1)[np.arange(t.size), t].mean()

    def gradient(self, x, t):
        dout = np.exp(log_softmax(self.predict(x), axis=1))
        dout[np.arange(t.size), t] -= 1
        dout /= t.size
        grads = {}
        for i in range(self.depth, 0, -1):
            grads[f"W{i}"], grads[f"b{i}"] = self.inputs[i].T @ dout, dout.sum(axis=0)
            dout = dout @ self.params[f"W{i}"].T * (self.inputs[i] > 0)
        return grads
