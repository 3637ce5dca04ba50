import numpy as np


class TwoLayerNet:
    """affine - ReLU - affine - softmax"""

    def __init__(self, input_size, hidden_size, output_size, std=1e-4):
        self.params = {
            "W1": std * np.random.randn(input_size, hidden_size),
            "b1": np.zeros(hidden_size),
            "W2": std * np.random.randn(hidden_size, output_size),
            "b2": np.zeros(output_size),
        }

    def loss(self, X, y=None, reg=0.0):
        W1, b1, W2, b2 = (self.params[k] for k in ("W1", "b1", "W2", "b2"))
        N = X.shape[0]
        h = np.maximum(0, X.dot(W1) + b1)
        scores = h.dot(W2) + b2
        if y is None:
            return scores
        shifted = scores - scores.max(axis=1, keepdims=True)
        logp = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        loss = -logp[range(N), y].mean() + reg * (np.sum(W1 * W1) + np.sum(W2 * W2))

        ds = np.exp(logp)
        ds[range(N), y] -= 1
        ds /= N
        dh = ds.dot(W2.T)
        dh[h == 0] = 0
        grads = {"W2": h.T.dot(ds) + 2 * reg * W2, "b2": ds.sum(0)}
        grads.update(W1=X.T.dot(dh) + 2 * reg * W1, b1=dh.sum(0))
        return loss, grads
