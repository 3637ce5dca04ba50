"""A character-level recurrent network, with clipped gradients and Adagrad."""

import numpy as np

text = "a cat sat at a mat, a rat ate a tart. " * 4
alphabet = sorted(set(text))
codes = [alphabet.index(ch) for ch in text]
n_chars, n_hidden, window = len(alphabet), 8, 6
learning_rate = 0.1

np.random.seed(1)
U = 0.1 * np.random.randn(n_hidden, n_chars)
W = 0.1 * np.random.randn(n_hidden, n_hidden)
V = 0.1 * np.random.randn(n_chars, n_hidden)
b = np.zeros((n_hidden, 1))
c = np.zeros((n_chars, 1))


def loss_and_gradients(inputs, targets, h0):
    x, h, p = {}, {-1: h0}, {}
    loss = 0
    for t in range(len(inputs)):
        x[t] = np.zeros((n_chars, 1))
        x[t][inputs[t]] = 1
        h[t] = np.tanh(U @ x[t] + W @ h[t - 1] + b)
        e = np.exp(V @ h[t] + c)
        p[t] = e / e.sum()
        loss -= np.log(p[t][targets[t], 0])

    dU, dW, dV, db, dc = (np.zeros_like(a) for a in (U, W, V, b, c))
    carry = np.zeros_like(h0)
    for t in reversed(range(len(inputs))):
        dlogits = p[t].copy()
        dlogits[targets[t]] -= 1
        dV += dlogits @ h[t].T
        dc += dlogits
        dh = V.T @ dlogits + carry
        dz = (1 - h[t] * h[t]) * dh
        db += dz
        dU += dz @ x[t].T
        dW += dz @ h[t - 1].T
        carry = W.T @ dz
    for grad in (dU, dW, dV, db, dc):
        np.clip(grad, -5, 5, out=grad)
    return loss, (dU, dW, dV, db, dc), h[len(inputs) - 1]


squares = [np.zeros_like(a) for a in (U, W, V, b, c)]
state = np.zeros((n_hidden, 1))
position = 0
for step in range(200):
    if position + window >= len(codes):
        position, state = 0, np.zeros((n_hidden, 1))
    inputs = codes[position : position + window]
    targets = codes[position + 1 : position + window + 1]
    loss, grads, state = loss_and_gradients(inputs, targets, state)
    if step % 50 == 0:
        print(f"step {step}: loss {loss:.3f}")
    for param, grad, square in zip((U, W, V, b, c), grads, squares, strict=True):
        square += grad * grad
        param -= learning_rate * grad / np.sqrt(square + 1e-8)
    position += window
