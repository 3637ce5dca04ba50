"""A network in np.matrix, as translated from Octave: the biases are the first column."""

import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def sigmoid_gradient(z):
    return np.multiply(sigmoid(z), 1 - sigmoid(z))


np.random.seed(11)
m = 30
X = np.matrix(np.random.randn(m, 4))
labels = np.argmax(np.asarray(X)[:, :3], axis=1)
Y = np.matrix(np.eye(3)[labels])
ones = np.ones((m, 1))

Theta1 = np.matrix(np.random.uniform(-0.4, 0.4, (6, 5)))
Theta2 = np.matrix(np.random.uniform(-0.4, 0.4, (3, 7)))
alpha = 0.8
lam = 0.5
history = []

for _ in range(200):
    a1 = np.hstack((ones, X))
    z2 = a1 * Theta1.T
    a2 = np.hstack((ones, sigmoid(z2)))
    h = sigmoid(a2 * Theta2.T)
    J = -np.sum(np.multiply(Y, np.log(h)) + np.multiply(1 - Y, np.log(1 - h))) / m
    J += lam / (2 * m) * (np.sum(np.square(Theta1[:, 1:])) + np.sum(np.square(Theta2[:, 1:])))
    history.append(J)

    d3 = h - Y
    d2 = np.multiply(d3 * Theta2[:, 1:], sigmoid_gradient(z2))
    Theta1_grad = d2.T * a1 / m
    Theta2_grad = d3.T * a2 / m
    Theta1_grad[:, 1:] += lam / m * Theta1[:, 1:]
    Theta2_grad[:, 1:] += lam / m * Theta2[:, 1:]

    Theta1 = Theta1 - alpha * Theta1_grad
    Theta2 = Theta2 - alpha * Theta2_grad

print(f"cost fell from {history[0]:.3f} to {history[-1]:.3f}")
