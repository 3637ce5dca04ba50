"""Small networks in the styles of five courses, as source text for tests to vary."""

from types import ModuleType

import numpy as np

SIGMOID = """
def sigmoid(z):
    return 1 / (1 + np.exp(-z))
"""

EX4 = """
def nn_cost(p, a, b, c, X, y, lam):
    T1 = p[: b * (a + 1)].reshape((b, a + 1), order="F")
    T2 = p[b * (a + 1) :].reshape((c, b + 1), order="F")
    m = len(X)
    Y = np.eye(c)[y - 1]
    A1 = np.c_[np.ones(m), X]
    A2 = np.c_[np.ones(m), sigmoid(A1 @ T1.T)]
    H = sigmoid(A2 @ T2.T)
    J = -np.sum(Y * np.log(H) + (1 - Y) * np.log(1 - H)) / m
    J += lam / (2 * m) * (np.sum(T1[:, 1:] ** 2) + np.sum(T2[:, 1:] ** 2))
    D3 = H - Y
    D2 = (D3 @ T2 * A2 * (1 - A2))[:, 1:]
    G1, G2 = D2.T @ A1 / m, D3.T @ A2 / m
    G1[:, 1:] += lam / m * T1[:, 1:]
    G2[:, 1:] += lam / m * T2[:, 1:]
    return J, np.r_[G1.ravel("F"), G2.ravel("F")]
"""

# The parts of EX4 that tests most often replace.
HEAD, RESULT = "(p, a, b, c, X, y, lam):", 'return J, np.r_[G1.ravel("F"), G2.ravel("F")]'
STAGES = """
def forward(X, parameters):
    A1 = np.maximum(parameters["W1"] @ X + parameters["b1"], 0)
    A2 = sigmoid(parameters["W2"] @ A1 + parameters["b2"])
    return A2, {"X": X, "A1": A1, "A2": A2, "W2": parameters["W2"]}

def cost(AL, Y):
    return -np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL)) / Y.shape[1]

def backward(AL, Y, cache):
    D2 = (AL - Y) / Y.shape[1]
    D1 = cache["W2"].T @ D2 * (cache["A1"] > 0)
    return {"dZ2": D2, "dW2": D2 @ cache["A1"].T, "db2": D2.sum(1, keepdims=True),
            "dW1": D1 @ cache["X"].T, "db1": D1.sum(1, keepdims=True)}
"""

CS231N = """
class Net:
    def __init__(self, input_size, hidden_size, output_size, std=1e-4):
        self.params = {"W1": std * np.random.randn(input_size, hidden_size),
                       "b1": np.zeros(hidden_size),
                       "W2": std * np.random.randn(hidden_size, output_size),
                       "b2": np.zeros(output_size)}

    def loss(self, X, y=None, reg=0.0):
        W1, b1, W2, b2 = (self.params[k] for k in ("W1", "b1", "W2", "b2"))
        H = np.maximum(X @ W1 + b1, 0)
        S = H @ W2 + b2
        S = S - S.max(1, keepdims=True)
        P = np.exp(S) / np.exp(S).sum(1, keepdims=True)
        rows = np.arange(len(X))
        J = -np.log(P[rows, y]).mean() + 0.5 * reg * (np.sum(W1**2) + np.sum(W2**2))
        P[rows, y] -= 1
        P /= len(X)
        D = P @ W2.T * (H > 0)
        grads = {"W1": X.T @ D + reg * W1, "b1": D.sum(0), "W2": H.T @ P + reg * W2, "b2": P.sum(0)}
        return J, grads
"""

NIELSEN = """
class Network:
    def __init__(self, sizes):
        self.biases = [np.random.randn(n, 1) for n in sizes[1:]]
        self.weights = [np.random.randn(n, k) for k, n in zip(sizes, sizes[1:])]

    def backprop(self, x, y):
        A = [x]
        for w, b in zip(self.weights, self.biases):
            A.append(sigmoid(w @ A[-1] + b))
        delta = A[-1] - y
        nb, nw = [], []
        for w, a in zip(self.weights[::-1], A[-2::-1]):
            nb.insert(0, delta)
            nw.insert(0, delta @ a.T)
            delta = w.T @ delta * a * (1 - a)
        return nb, nw

    def update_mini_batch(self, batch, eta, lmbda, n):
        parts = [self.backprop(x, y) for x, y in batch]
        for i, (w, b) in enumerate(zip(self.weights, self.biases)):
            step = eta / len(batch)
            self.weights[i] = (1 - eta * lmbda / n) * w - step * sum(p[1][i] for p in parts)
            self.biases[i] = b - step * sum(p[0][i] for p in parts)
"""


def module(source, *changes):
    """A module made from `source`, with each (old, new) of `changes` applied."""
    for old, new in changes:
        assert old in source, old
        source = source.replace(old, new)
    made = ModuleType("homework")
    made.np = np
    exec(compile(SIGMOID + source, "homework.py", "exec"), vars(made))
    return made
