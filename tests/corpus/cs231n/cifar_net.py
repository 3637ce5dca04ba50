import numpy as np


class CifarNet:
    def __init__(self, D, H, C):
        self.params = {}
        self.params["W1"] = np.random.randn(D, H) / np.sqrt(D)
        self.params["W2"] = np.random.randn(H, C) / np.sqrt(H)
        self.params["b1"] = np.zeros(H)
        self.params["b2"] = np.zeros(C)

    def loss(self, X, y, reg):
        p = self.params
        z = X @ p["W1"] + p["b1"]
        a = np.maximum(z, 0)
        s = a @ p["W2"] + p["b2"]
        e = np.exp(s - np.max(s, axis=1)[:, None])
        prob = e / np.sum(e, axis=1)[:, None]
        loss = np.mean(-np.log(prob[np.arange(len(y)), y]))
        loss += 0.5 * reg * (np.sum(p["W1"] ** 2) + np.sum(p["W2"] ** 2))

        ds = prob - np.eye(s.shape[1])[y]
        dz = (ds @ p["W2"].T) * (z > 0)
        return loss, {
            "W1": X.T @ dz + reg * p["W1"],
            "b1": dz.sum(0),
            "W2": a.T @ ds + reg * p["W2"],
            "b2": ds.sum(0),
        }
