import numpy as np


class TwoLayerNet:
    def __init__(self, input_size, hidden_size, output_size):
        shapes = {
            "W1": (input_size, hidden_size),
            "b1": (hidden_size,),
            "W2": (hidden_size, output_size),
            "b2": (output_size,),
        }
        self.params = {k: 0.1 * np.random.randn(*s) for k, s in shapes.items()}
        self.grads = {k: np.zeros(s) for k, s in shapes.items()}

    def _run(self, x):
        h = np.maximum(np.dot(x, self.params["W1"]) + self.params["b1"], 0)
        u = np.dot(h, self.params["W2"]) + self.params["b2"]
        u -= np.max(u, axis=-1, keepdims=True)
        return h, u - np.log(np.sum(np.exp(u), axis=-1, keepdims=True))

    def loss(self, x, t):
        if t.ndim == 2:
            t = t.argmax(axis=1)
        return -np.mean(self._run(x)[1][np.arange(t.size), t])

    def gradient(self, x, t):
        h, log_y = self._run(x)
        if t.ndim == 1:
            t = np.eye(log_y.shape[1])[t]
        du = (np.exp(log_y) - t) / x.shape[0]
        dh = np.dot(du, self.params["W2"].T) * np.sign(h)
        self.grads["W1"] += np.dot(x.T, dh)
        self.grads["b1"] += np.sum(dh, axis=0)
        self.grads["W2"] += np.dot(h.T, du)
        self.grads["b2"] += np.sum(du, axis=0)
        return self.grads
