import numpy as np
from scipy.special import log_softmax


def affine_backward(dout, x, w):
    return dout.dot(w.T), x.T.dot(dout), dout.sum(axis=0)


def softmax_loss(scores, y):
    logp = log_softmax(scores, axis=1)
    picked = np.arange(scores.shape[1]) == y[:, np.newaxis]
    return -logp[picked].mean(), (np.exp(logp) - picked) / len(y)


class Classifier:
    def __init__(self, n_in, n_hidden, n_classes):
        shapes = {"W1": (n_in, n_hidden), "W2": (n_hidden, n_classes)}
        self.params = {name: 0.01 * np.random.standard_normal(s) for name, s in shapes.items()}
        self.params.update(b1=np.zeros(n_hidden), b2=np.zeros(n_classes))

    def loss(self, X, y, reg=0.0):
        P, grads = self.params, {}
        pre = X.dot(P["W1"]) + P["b1"]
        post = pre.clip(0)
        total, dscores = softmax_loss(post.dot(P["W2"]) + P["b2"], y)
        dpost, grads["W2"], grads["b2"] = affine_backward(dscores, post, P["W2"])
        _, grads["W1"], grads["b1"] = affine_backward(dpost * np.heaviside(pre, 0.5), X, P["W1"])
        for name in ("W1", "W2"):
            total += 0.5 * reg * np.linalg.norm(P[name]) ** 2
            grads[name] += reg * P[name]
        return total, grads
