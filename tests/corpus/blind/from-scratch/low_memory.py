import numpy as np

CHUNK = 16


class SmallNet:
    """Works through a batch in chunks to save memory."""

    def __init__(self, n_input, n_hidden, n_output):
        self.params = {
            "W1": np.random.randn(n_input, n_hidden) / np.sqrt(n_input),
            "b1": np.zeros(n_hidden),
            "W2": np.random.randn(n_hidden, n_output) / np.sqrt(n_hidden),
            "b2": np.zeros(n_output),
        }

    def predict(self, x):
        self.z = 1 / (1 + np.exp(-(x @ self.params["W1"] + self.params["b1"])))
        a = self.z @ self.params["W2"] + self.params["b2"]
        e = np.exp(a.T - a.max(axis=1))
        return (e / e.sum(axis=0)).T

    def loss(self, x, t):
        return -np.log(self.predict(x)[np.arange(len(x)), t.argmax(axis=1)]).mean()

    def gradient(self, x, t):
        grads = {key: np.zeros_like(value) for key, value in self.params.items()}
        for i in range(max(len(x) // CHUNK, 1)):
            part = slice(i * CHUNK, (i + 1) * CHUNK)
            dy = (self.predict(x[part]) - t[part]) / len(x)
            da = dy @ self.params["W2"].T * self.z * (1 - self.z)
            grads["W2"] += self.z.T @ dy
            grads["b2"] += dy.sum(axis=0)
            grads["W1"] += x[part].T @ da
            grads["b1"] += da.sum(axis=0)
        return grads
