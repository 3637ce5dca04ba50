import numpy as np


class SimpleNet:
    def __init__(self, n_in, n_hidden, n_out):
        self.params = {
            "W1": np.random.randn(n_in, n_hidden) * 0.01,
            "b1": np.zeros(n_hidden),
            "W2": np.random.randn(n_hidden, n_out) * 0.01,
            "b2": np.zeros(n_out),
        }

    def _forward(self, x):
        z1 = np.maximum(0, x.dot(self.params["W1"]) + self.params["b1"])
        a2 = (z1.dot(self.params["W2"]) + self.params["b2"]).T
        y = np.exp(a2 - a2.max(axis=0))
        return z1, (y / y.sum(axis=0)).T

    def loss(self, x, t):
        y = self._forward(x)[1]
        return -np.log(y[t == 1]).sum() / len(x)

    def gradient(self, x, t):
        batch = len(x)
        z1, y = self._forward(x)
        dy = (y - t) / batch
        dz = dy.dot(self.params["W2"].T) * (z1 > 0)
        grads = {"W1": x.T.dot(dz) / batch, "b1": dz.mean(axis=0)}
        grads["W2"], grads["b2"] = z1.T.dot(dy) / batch, dy.mean(axis=0)
        return grads
