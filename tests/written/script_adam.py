"""Regression by a ReLU network, with its parameters in a dict and mini-batch Adam."""

import numpy as np

rng = np.random.default_rng(42)
X = rng.normal(size=(128, 4))
Y = np.column_stack([np.sin(X[:, 0]) + X[:, 1], X[:, 2] * X[:, 3]])

params = {
    "W1": rng.normal(size=(4, 10)) * np.sqrt(2 / 4),
    "b1": np.zeros(10),
    "W2": rng.normal(size=(10, 10)) * np.sqrt(2 / 10),
    "b2": np.zeros(10),
    "W3": rng.normal(size=(10, 2)) * np.sqrt(2 / 10),
    "b3": np.zeros(2),
}


def relu_grad(z):
    return (z > 0).astype(float)


def forward(params, x):
    z1 = x @ params["W1"] + params["b1"]
    a1 = np.maximum(z1, 0)
    z2 = a1 @ params["W2"] + params["b2"]
    a2 = np.maximum(z2, 0)
    return a2 @ params["W3"] + params["b3"], (z1, a1, z2, a2)


def backward(params, x, y, pred, cache):
    z1, a1, z2, a2 = cache
    grads = {}
    dpred = 2 * (pred - y) / y.size
    grads["W3"] = a2.T @ dpred
    grads["b3"] = dpred.sum(axis=0)
    dz2 = (dpred @ params["W3"].T) * relu_grad(z2)
    grads["W2"] = a1.T @ dz2
    grads["b2"] = dz2.sum(axis=0)
    dz1 = (dz2 @ params["W2"].T) * relu_grad(z1)
    grads["W1"] = x.T @ dz1
    grads["b1"] = dz1.sum(axis=0)
    return grads


lr, beta1, beta2, eps = 0.01, 0.9, 0.999, 1e-8
batch_size = 16
m = {key: np.zeros_like(value) for key, value in params.items()}
v = {key: np.zeros_like(value) for key, value in params.items()}
t = 0

for epoch in range(30):
    order = rng.permutation(len(X))
    total = 0.0
    for start in range(0, len(X), batch_size):
        rows = order[start : start + batch_size]
        xb, yb = X[rows], Y[rows]
        pred, cache = forward(params, xb)
        loss = np.mean((pred - yb) ** 2)
        total += loss * len(xb)
        grads = backward(params, xb, yb, pred, cache)
        t += 1
        for key in params:
            m[key] = beta1 * m[key] + (1 - beta1) * grads[key]
            v[key] = beta2 * v[key] + (1 - beta2) * grads[key] ** 2
            m_hat = m[key] / (1 - beta1**t)
            v_hat = v[key] / (1 - beta2**t)
            params[key] -= lr * m_hat / (np.sqrt(v_hat) + eps)
    if epoch % 10 == 0:
        print(f"epoch {epoch}: mse {total / len(X):.4f}")
