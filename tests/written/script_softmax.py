"""A softmax classifier with one hidden layer and an L2 penalty, on three blobs."""

import numpy as np

np.random.seed(0)
n, dim, classes, width = 60, 2, 3, 12
y = np.arange(n) % classes
X = 2 * np.random.randn(classes, dim)[y] + np.random.randn(n, dim)

W1 = 0.1 * np.random.randn(dim, width)
b1 = np.zeros((1, width))
W2 = 0.1 * np.random.randn(width, classes)
b2 = np.zeros((1, classes))
step_size = 0.3
reg = 0.01

for i in range(300):
    h = np.maximum(0, np.dot(X, W1) + b1)
    scores = np.dot(h, W2) + b2
    exps = np.exp(scores - np.max(scores, axis=1, keepdims=True))
    probs = exps / np.sum(exps, axis=1, keepdims=True)
    data_loss = -np.sum(np.log(probs[range(n), y])) / n
    loss = data_loss + 0.5 * reg * (np.sum(W1 * W1) + np.sum(W2 * W2))
    if i % 100 == 0:
        print(f"iteration {i}: loss {loss:.4f}")

    d = probs.copy()
    d[range(n), y] -= 1
    d /= n
    dW2 = np.dot(h.T, d)
    db2 = np.sum(d, axis=0, keepdims=True)
    dh = np.dot(d, W2.T)
    dh[h <= 0] = 0
    dW1 = np.dot(X.T, dh)
    db1 = np.sum(dh, axis=0, keepdims=True)
    dW2 += reg * W2
    dW1 += reg * W1

    W1 += -step_size * dW1
    b1 += -step_size * db1
    W2 += -step_size * dW2
    b2 += -step_size * db2

print("accuracy:", np.mean(np.argmax(scores, axis=1) == y))
