import numpy as np
from scipy.special import logsumexp


class FullyConnected:
    def __init__(self, d, h, c, scale=1e-2):
        self.params = {}
        for i, (rows, cols) in enumerate([(d, h), (h, c)], 1):
            self.params[f"W{i}"] = scale * np.random.randn(rows, cols)
            self.params[f"b{i}"] = np.zeros(cols)

    def loss(self, X, y, reg=0.0):
        w = self.params
        relu = np.fmax(0, np.dot(X, w["W1"]) + w["b1"])
        logits = np.dot(relu, w["W2"]) + w["b2"]
        norm = logsumexp(logits, axis=1, keepdims=True)
        truth = np.eye(logits.shape[1])[y]
        data_loss = np.sum(truth * (norm - logits)) / len(X)
        reg_loss = reg * sum(np.sum(value**2) for value in w.values())

        d2 = (np.exp(logits - norm) - truth) / len(X)
        d1 = np.dot(d2, w["W2"].T) * (relu > 0)
        grads = {"b1": np.sum(d1, axis=0), "b2": np.sum(d2, axis=0)}
        grads["W1"] = np.dot(X.T, d1) + 2 * reg * w["W1"]
        grads["W2"] = np.dot(relu.T, d2) + 2 * reg * w["W2"]
        return data_loss + reg_loss, grads
