import numpy as np

CHUNK = 32


class ChunkedNet:
    def __init__(self, input_size, hidden_size, output_size):
        self.params = {
            "W1": 1e-2 * np.random.randn(input_size, hidden_size),
            "b1": np.zeros(hidden_size),
            "W2": 1e-2 * np.random.randn(hidden_size, output_size),
            "b2": np.zeros(output_size),
        }

    def loss(self, X, y, reg=0.0):
        p, N = self.params, len(X)
        grads = {k: reg * v if k[0] == "W" else np.zeros_like(v) for k, v in p.items()}
        loss = 0.5 * reg * (np.sum(p["W1"] ** 2) + np.sum(p["W2"] ** 2))
        for i in range(max(1, N // CHUNK)):
            xb, yb = X[i * CHUNK : (i + 1) * CHUNK], y[i * CHUNK : (i + 1) * CHUNK]
            h = np.maximum(0, xb @ p["W1"] + p["b1"])
            s = h @ p["W2"] + p["b2"]
            q = np.exp(s - s.max(1, keepdims=True))
            q /= q.sum(1, keepdims=True)
            loss -= np.log(q[range(len(yb)), yb]).sum() / N
            q[range(len(yb)), yb] -= 1
            dh = q @ p["W2"].T * (h > 0)
            grads["W2"] += h.T @ q / N
            grads["b2"] += q.sum(0) / N
            grads["W1"] += xb.T @ dh / N
            grads["b1"] += dh.sum(0) / N
        return loss, grads
