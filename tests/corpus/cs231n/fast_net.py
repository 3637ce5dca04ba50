import numpy as np


class FastNet:
    """Single precision throughout, to halve the memory traffic."""

    def __init__(self, input_dim, hidden_dim, num_classes):
        rng = np.random.default_rng(0)
        self.params = {
            "W1": rng.standard_normal((input_dim, hidden_dim), dtype=np.float32),
            "b1": np.zeros(hidden_dim, np.float32),
            "W2": rng.standard_normal((hidden_dim, num_classes), dtype=np.float32),
            "b2": np.zeros(num_classes, np.float32),
        }

    def loss(self, X, y, reg=0.0):
        W1, b1, W2, b2 = (self.params[k].astype(np.float32) for k in ("W1", "b1", "W2", "b2"))
        X, reg, n = X.astype(np.float32), np.float32(reg), len(X)
        H = np.maximum(X @ W1 + b1, 0)
        S = H @ W2 + b2
        S -= S.max(axis=1, keepdims=True)
        Z = np.exp(S).sum(axis=1)
        loss = (np.log(Z) - S[np.arange(n), y]).mean() + reg / 2 * ((W1**2).sum() + (W2**2).sum())
        dS = np.exp(S) / Z[:, None]
        dS[np.arange(n), y] -= 1
        dS /= n
        dH = (dS @ W2.T) * (H > 0)
        grads = {"W1": X.T @ dH + reg * W1, "W2": H.T @ dS + reg * W2}
        return loss, {**grads, "b1": dH.sum(axis=0), "b2": dS.sum(axis=0)}
