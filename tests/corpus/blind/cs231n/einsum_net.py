import numpy as np
from scipy.special import logsumexp, softmax


class Classifier:
    def __init__(self, D, H, C):
        rng = np.random.default_rng(231)
        self.params = {}
        for i, (rows, cols) in enumerate([(D, H), (H, C)], start=1):
            self.params[f"W{i}"] = rng.normal(0, np.sqrt(2 / rows), (rows, cols))
            self.params[f"b{i}"] = np.zeros(cols)

    def loss(self, X, y, reg=0.0):
        p = self.params
        pre = np.einsum("nd,dh->nh", X, p["W1"]) + p["b1"]
        act = (pre + np.abs(pre)) / 2
        logits = np.einsum("nh,hc->nc", act, p["W2"]) + p["b2"]
        truth = np.eye(logits.shape[1])[y]
        value = np.mean(logsumexp(logits, axis=1) - (truth * logits).sum(axis=1))

        top = (softmax(logits, axis=1) - truth) / len(X)
        low = np.einsum("nc,hc->nh", top, p["W2"]) * np.heaviside(pre, 0.5)
        grads = {"W1": X.T @ low, "b1": low.sum(axis=0), "W2": act.T @ top, "b2": top.sum(axis=0)}
        for name in ("W1", "W2"):
            value += 0.5 * reg * np.linalg.norm(p[name]) ** 2
            grads[name] += reg * p[name]
        return value, grads
