import numpy as np

DTYPE = np.float32


class MLP:
    def __init__(self, num_inputs, num_hidden, num_outputs):
        self.params = {
            "W1": np.random.uniform(-0.1, 0.1, (num_inputs, num_hidden)).astype(DTYPE),
            "b1": np.zeros(num_hidden, DTYPE),
            "W2": np.random.uniform(-0.1, 0.1, (num_hidden, num_outputs)).astype(DTYPE),
            "b2": np.zeros(num_outputs, DTYPE),
        }

    def loss(self, data, labels, reg):
        p = {name: np.asarray(value, DTYPE) for name, value in self.params.items()}
        data, reg = np.asarray(data, DTYPE), DTYPE(reg)
        act = np.maximum(data @ p["W1"] + p["b1"], 0)
        out = act @ p["W2"] + p["b2"]
        out = out - out.max(-1, keepdims=True)
        logp = out - np.log(np.exp(out).sum(-1, keepdims=True))
        target = np.eye(out.shape[1], dtype=DTYPE)[labels]
        loss = -(target * logp).sum(-1).mean() + reg * ((p["W1"] ** 2).sum() + (p["W2"] ** 2).sum())
        err = (target - np.exp(logp)) / len(data)
        inner = err @ p["W2"].T * (act > 0)
        return loss, {
            "W1": data.T @ inner + 2 * reg * p["W1"],
            "b1": inner.sum(0),
            "W2": act.T @ err + 2 * reg * p["W2"],
            "b2": err.sum(0),
        }
