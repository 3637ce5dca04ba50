"""Multi-label tagging: one sigmoid per tag."""

import numpy as np
from scipy.special import expit


def model_forward(X, weights):
    n = len(weights) // 2
    memory, A = [], X
    for i in range(1, n + 1):
        memory.append((A, weights[f"W{i}"]))
        Z = weights[f"W{i}"] @ A + weights[f"b{i}"]
        A = expit(Z) if i == n else Z.clip(min=0)
    return A, memory


def cross_entropy_cost(Y_hat, Y):
    return np.mean(-Y * np.log(Y_hat) - (1 - Y) * np.log(1 - Y_hat))


def model_backward(Y_hat, Y, memory):
    out = {}
    delta = (Y_hat - Y) / Y.shape[1]
    for i, (A, W) in reversed(list(enumerate(memory, 1))):
        out[f"dW{i}"] = delta @ A.T
        out[f"db{i}"] = delta.sum(1, keepdims=True)
        delta = np.where(A > 0, W.T @ delta, 0)
    return out
