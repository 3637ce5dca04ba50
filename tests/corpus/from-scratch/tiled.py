import numpy as np
from scipy.special import expit, softmax

LANES = 8


def times_transposed(a, w):
    """a @ w.T, a tile of columns at a time."""
    out = np.zeros((len(a), len(w)))
    step = min(LANES, len(w))
    for j in range(0, len(w) - step + 1, step):
        out[:, j : j + step] = a @ w[j : j + step].T
    return out


class TiledNet:
    def __init__(self, input_size, hidden_size, output_size):
        self.params = {
            "W1": np.random.randn(input_size, hidden_size),
            "b1": np.zeros(hidden_size),
            "W2": np.random.randn(hidden_size, output_size),
            "b2": np.zeros(output_size),
        }

    def predict(self, x):
        self.z = expit(x @ self.params["W1"] + self.params["b1"])
        return softmax(self.z @ self.params["W2"] + self.params["b2"], axis=1)

    def loss(self, x, t):
        return -(t * np.log(self.predict(x))).sum(axis=1).mean()

    def gradient(self, x, t):
        dy = (self.predict(x) - t) / len(t)
        da = times_transposed(dy, self.params["W2"]) * self.z * (1 - self.z)
        return {"W1": x.T @ da, "b1": da.sum(0), "W2": self.z.T @ dy, "b2": dy.sum(0)}
