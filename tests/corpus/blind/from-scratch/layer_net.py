import numpy as np


class Affine:
    def __init__(self, W, b):
        self.W, self.b = W, b

    def forward(self, x):
        self.x = x
        return x @ self.W + self.b

    def backward(self, dout):
        self.dW, self.db = self.x.T @ dout, dout.sum(axis=0)
        return dout @ self.W.T


class Relu:
    def forward(self, x):
        self.on = x > 0
        return x * self.on

    def backward(self, dout):
        return dout * self.on


class TwoLayerNet:
    def __init__(self, input_size, hidden_size, output_size, weight_init_std=0.01):
        p = self.params = {"b1": np.zeros(hidden_size), "b2": np.zeros(output_size)}
        p["W1"] = weight_init_std * np.random.randn(input_size, hidden_size)
        p["W2"] = weight_init_std * np.random.randn(hidden_size, output_size)
        self.layers = [Affine(p["W1"], p["b1"]), Relu(), Affine(p["W2"], p["b2"])]

    def loss(self, x, t):
        for layer in self.layers:
            x = layer.forward(x)
        log_y = x - np.logaddexp.reduce(x, axis=1, keepdims=True)
        self.y = np.exp(log_y)
        return -np.sum(t * log_y) / len(x)

    def gradient(self, x, t):
        self.loss(x, t)
        dout = (self.y - t) / len(x)
        for layer in self.layers[::-1]:
            dout = layer.backward(dout)
        first, _, second = self.layers
        return {"W1": first.dW, "b1": first.db, "W2": second.dW, "b2": second.db}
