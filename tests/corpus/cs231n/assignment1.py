# ruff: noqa: F401
import numpy as np
from past.builtins import xrange


class TwoLayerNet:
    def __init__(self, input_dim, hidden_dim, num_classes, weight_scale=1e-3):
        self.params = {
            "W1": np.random.normal(0, weight_scale, (input_dim, hidden_dim)),
            "b1": np.zeros(hidden_dim),
            "W2": np.random.normal(0, weight_scale, (hidden_dim, num_classes)),
            "b2": np.zeros(num_classes),
        }

    def loss(self, X, y=None, reg=0.0):
        W1, W2 = self.params["W1"], self.params["W2"]
        h = np.maximum(X.dot(W1) + self.params["b1"], 0)
        scores = h.dot(W2) + self.params["b2"]
        if y is None:
            return scores
        rows = np.arange(X.shape[0])
        probs = np.exp(scores - scores.max(1, keepdims=True))
        probs /= probs.sum(1, keepdims=True)
        loss = -np.log(probs[rows, y]).sum() / rows.size
        loss += reg * np.square(W1).sum() + reg * np.square(W2).sum()

        probs[rows, y] -= 1
        upstream = probs / rows.size
        grads = {"W2": h.T.dot(upstream), "b2": upstream.sum(0)}
        upstream = upstream.dot(W2.T)
        grads.update(W1=X.T.dot(upstream), b1=upstream.sum(0))
        return loss, grads
