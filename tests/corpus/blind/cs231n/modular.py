import numpy as np


def affine_backward(dout, x, w):
    return dout.dot(w.T), x.T.dot(dout), dout.sum(axis=0)


def relu(x):
    return np.where(x > 0, x, 0.0)


def softmax_loss(x, y):
    rows = np.arange(x.shape[0])
    x = x - x.max(axis=1, keepdims=True)
    norm = np.exp(x).sum(axis=1)
    dx = np.exp(x) / norm[:, np.newaxis]
    dx[rows, y] -= 1
    return np.mean(np.log(norm) - x[rows, y]), dx / x.shape[0]


class Net:
    def __init__(self, input_size, hidden_size, output_size, std=1e-2):
        self.params = {"b1": np.zeros(hidden_size), "b2": np.zeros(output_size)}
        self.params["W1"] = np.random.randn(input_size, hidden_size) * std
        self.params["W2"] = np.random.randn(hidden_size, output_size) * std

    def loss(self, X, y=None, reg=0.0):
        P, grads = self.params, {}
        h = relu(X.dot(P["W1"]) + P["b1"])
        loss, dout = softmax_loss(h.dot(P["W2"]) + P["b2"], y)
        dh, grads["W2"], grads["b2"] = affine_backward(dout, h, P["W2"])
        _, grads["W1"], grads["b1"] = affine_backward(relu(dh), X, P["W1"])
        for key in ["W1", "W2"]:
            loss += reg * np.sum(np.square(P[key]))
            grads[key] += 2 * reg * P[key]
        return loss, grads
