"""Building blocks of a deep network."""

import numpy as np


def relu_backward(dA, Z):
    dZ = np.array(dA, copy=True)
    dZ[Z <= 0] = 0
    return dA


def model_forward(X, params):
    layers = len(params) // 2
    memory, A = [], X
    for j in range(1, layers + 1):
        Z = params[f"W{j}"].dot(A) + params[f"b{j}"]
        memory.append({"input": A, "W": params[f"W{j}"], "Z": Z})
        A = np.maximum(Z, 0)
    return 1 / (1 + np.exp(-Z)), memory


def cross_entropy_cost(AL, Y):
    return float(-np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL)) / Y.shape[1])


def model_backward(AL, Y, memory):
    m = AL.shape[1]
    grads, dZ = {}, AL - Y
    for j in range(len(memory), 0, -1):
        step = memory[j - 1]
        grads[f"dW{j}"] = dZ.dot(step["input"].T) / m
        grads[f"db{j}"] = dZ.sum(axis=1, keepdims=True) / m
        if j > 1:
            dZ = relu_backward(step["W"].T.dot(dZ), memory[j - 2]["Z"])
    return grads
