"""The loss of each network in tests/written, written a second time and with no gradient.

Each takes the parameters, as float64 arrays in the order of `Network.parameters`, and the
program's variables after a step, for that step's data. `variables["before"]` holds the variables
from before the step.
"""

import numpy as np
from scipy.special import expit, log_softmax


def _relu(z):
    return np.maximum(z, 0)


def _binary_cross_entropy(logits, y):
    return np.logaddexp(0, logits) - np.asarray(y) * logits


def sigmoid(p, variables):
    return 0.5 * np.sum((expit(expit(variables["X"] @ p[0]) @ p[1]) - variables["y"]) ** 2)


def sigmoid_cross_entropy(p, variables):
    return np.sum(_binary_cross_entropy(expit(variables["X"] @ p[0]) @ p[1], variables["y"]))


def softmax(p, variables):
    W1, b1, W2, b2 = p
    logs = log_softmax(_relu(variables["X"] @ W1 + b1) @ W2 + b2, axis=1)
    picked = np.take_along_axis(logs, variables["y"][:, None], axis=1)
    return -picked.mean() + variables["reg"] / 2 * (np.sum(W1**2) + np.sum(W2**2))


def momentum(p, variables):
    a, y = map(np.array, zip(*variables["batch"], strict=True))
    for W, b in zip(p[:3], p[3:], strict=True):
        a = expit(a @ W.T + b)
    return 0.5 * np.sum((a - y) ** 2) / len(y)


def adam(p, variables):
    W1, b1, W2, b2, W3, b3 = p
    predicted = _relu(_relu(variables["xb"] @ W1 + b1) @ W2 + b2) @ W3 + b3
    return np.mean((predicted - variables["yb"]) ** 2)


def char_rnn(p, variables):
    U, W, V, b, c = p
    h, total = variables["before"]["state"], 0
    for given, wanted in zip(variables["inputs"], variables["targets"], strict=True):
        h = np.tanh(U[:, [given]] + W @ h + b)
        total -= log_softmax(V @ h + c)[wanted, 0]
    return total


def lists(p, variables):
    W1, b1, W2, b2 = p
    out = expit(W2 @ expit(W1 @ variables["x"] + b1) + b2)
    return 0.5 * np.sum((out - variables["target"]) ** 2)


def matrix(p, variables):
    (b1, W1), (b2, W2) = ((theta[:, 0], theta[:, 1:]) for theta in p)
    logits = expit(np.asarray(variables["X"]) @ W1.T + b1) @ W2.T + b2
    penalty = variables["lam"] / 2 * (np.sum(W1**2) + np.sum(W2**2))
    return (np.sum(_binary_cross_entropy(logits, variables["Y"])) + penalty) / len(logits)


def torch(p, variables):
    W1, b1, W2, b2 = p
    logits = np.tanh(variables["x"].numpy() @ W1 + b1) @ W2 + b2
    return np.mean(_binary_cross_entropy(logits, variables["y"].numpy()))


def objects(p, variables):
    W1, b1, W2, b2, W3, b3 = p
    z1 = variables["features"] @ W1.T + b1
    z2 = (_relu(z1) + np.expm1(np.minimum(z1, 0))) @ W2.T + b2
    logs = log_softmax((z2 * expit(z2)) @ W3.T + b3, axis=1)
    return -np.sum(variables["targets"] * logs) / len(logs)


def network_class(p, variables):
    W1, b1, W2, b2 = p
    return np.mean((expit(expit(variables["X"] @ W1 + b1) @ W2 + b2) - variables["y"]) ** 2)


def network_functions(p, variables):
    W1, W2, W3, b1, b2, b3 = p
    logits = W3 @ np.tanh(W2 @ np.tanh(W1 @ variables["X"] + b1) + b2) + b3
    return -np.sum(variables["Y"] * log_softmax(logits, axis=0)) / logits.shape[1]
