import numpy as np


def sigmoid(Z):
    return 1 / (1 + np.exp(-Z))


def forward(X, params):
    Z1 = params["W1"].dot(X) + params["b1"]
    A1 = np.maximum(Z1, 0)
    A2 = sigmoid(params["W2"].dot(A1) + params["b2"])
    return A2, (X, Z1, A1, params["W2"])


def cost(A2, Y):
    logprobs = np.multiply(Y, np.log(A2)) + np.multiply(1 - Y, np.log(1 - A2))
    return -logprobs.sum() / Y.shape[1]


def backward(A2, Y, cache):
    X, Z1, A1, W2 = cache
    m = X.shape[1]
    dA2 = (1 - Y) / (1 - A2) - Y / A2
    dZ2 = dA2 * A2 * (1 - A2)
    dZ1 = W2.T.dot(dA2) * (Z1 > 0)
    return {
        "dW1": dZ1.dot(X.T) / m,
        "db1": dZ1.sum(axis=1, keepdims=True) / m,
        "dW2": dZ2.dot(A1.T) / m,
        "db2": dZ2.sum(axis=1, keepdims=True) / m,
    }
