import numpy as np


class TwoLayerNet:
    def __init__(self, input_dim, hidden_dim, num_classes, weight_scale=1e-3):
        self.params = {}
        self.params["W1"] = np.random.normal(0, weight_scale, (input_dim, hidden_dim))
        self.params["W2"] = np.random.normal(0, weight_scale, (hidden_dim, num_classes))
        self.params["b1"] = np.zeros(hidden_dim)
        self.params["b2"] = np.zeros(num_classes)

    def loss(self, X, y, reg=0.0):
        W1, W2 = self.params["W1"], self.params["W2"]
        num_train = len(X)
        fc1 = X @ W1 + self.params["b1"]
        relu1 = fc1.clip(min=0)
        fc2 = relu1 @ W2 + self.params["b2"]
        exps = np.exp(fc2 - np.max(fc2, axis=1)[:, None])
        probs = exps / np.sum(exps, axis=1)[:, None]

        data_loss = np.sum(-np.log(probs[np.arange(num_train), y])) / num_train
        reg_loss = 0.5 * reg * (np.sum(W1**2) + np.sum(W2**2))

        probs[np.arange(num_train), y] -= 1
        dfc1 = (probs @ W2.T) * (fc1 > 0)
        grads = {}
        grads["W2"] = relu1.T @ probs
        grads["b2"] = np.sum(probs, axis=0)
        grads["W1"] = X.T @ dfc1
        grads["b1"] = np.sum(dfc1, axis=0)
        return data_loss + reg_loss, grads
