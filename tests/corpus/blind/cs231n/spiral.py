import numpy as np


class SpiralNet:
    """A small classifier for the spiral data."""

    def __init__(self, n_in, n_hidden, n_out):
        self.params = {
            "W1": 0.01 * np.random.randn(n_in, n_hidden),
            "b1": np.zeros(n_hidden),
            "W2": 0.01 * np.random.randn(n_hidden, n_out),
            "b2": np.zeros(n_out),
        }

    def forward(self, X):
        hidden = np.maximum(0, np.dot(X, self.params["W1"]) + self.params["b1"])
        scores = np.dot(hidden, self.params["W2"]) + self.params["b2"]
        e = np.exp(scores - scores.max(1, keepdims=True))
        return hidden, e / e.sum(1, keepdims=True)

    def loss(self, X, y, reg):
        W1, W2 = self.params["W1"], self.params["W2"]
        hidden, probs = self.forward(X)
        n = y.shape[0]
        loss = -np.log(probs[np.arange(n), y]).mean() + reg / 2 * ((W1**2).sum() + (W2**2).sum())

        dscores = probs.copy()
        dscores[:, y] -= 1
        dscores /= n
        dhidden = np.dot(dscores, W2.T) * (hidden > 0)
        return loss, {
            "W1": np.dot(X.T, dhidden) + reg * W1,
            "b1": dhidden.sum(0),
            "W2": np.dot(hidden.T, dscores) + reg * W2,
            "b2": dscores.sum(0),
        }
