import numpy as np
from scipy.io import loadmat
from scipy.optimize import minimize
from scipy.special import expit

data = loadmat("ex4data1.mat")
images, digits = data["X"], data["y"].ravel() % 10


def unpack(w, n, h, k):
    return w[: h * (n + 1)].reshape(h, n + 1), w[h * (n + 1) :].reshape(k, h + 1)


def feed(A, B, X):
    hidden = expit(A[:, 0] + X @ A[:, 1:].T)
    return hidden, B[:, 0] + hidden @ B[:, 1:].T


def cost(w, n, h, k, X, y, reg):
    A, B = unpack(w, n, h, k)
    _, logits = feed(A, B, X)
    target = y.reshape(-1, 1) == np.arange(k)
    fit = np.logaddexp(0, np.where(target, -logits, logits)).sum()
    return (fit + 0.5 * reg * ((A[:, 1:] ** 2).sum() + (B[:, 1:] ** 2).sum())) / len(X)


def gradient(w, n, h, k, X, y, reg):
    A, B = unpack(w, n, h, k)
    hidden, logits = feed(A, B, X)
    top = expit(logits) - (y.reshape(-1, 1) == np.arange(k))
    low = top @ B[:, 1:] * hidden * (1 - hidden)
    dA = np.column_stack([low.sum(0), low.T @ X + reg * A[:, 1:]])
    dB = np.column_stack([top.sum(0), top.T @ hidden + reg * B[:, 1:]])
    return np.append(dA, dB) / len(X)


start = np.random.uniform(-0.12, 0.12, 25 * 401 + 10 * 26)
fitted = minimize(cost, start, (400, 25, 10, images, digits, 1.0), "CG", gradient)
print("final cost", fitted.fun)
