"""A two-layer sigmoid network with no biases. It never computes a loss."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def sigmoid_derivative(a):
    return a * (1 - a)


X = np.array([[0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1], [0, 1, 0], [1, 0, 0]])
y = np.array([[0, 1, 1, 0, 1, 1]]).T

np.random.seed(3)
w_hidden = np.random.uniform(-1, 1, (3, 4))
w_output = np.random.uniform(-1, 1, (4, 1))

for _ in range(500):
    hidden = sigmoid(np.dot(X, w_hidden))
    output = sigmoid(np.dot(hidden, w_output))

    output_error = y - output
    output_delta = output_error * sigmoid_derivative(output)
    hidden_error = output_delta.dot(w_output.T)
    hidden_delta = hidden_error * sigmoid_derivative(hidden)

    w_output += hidden.T.dot(output_delta)
    w_hidden += X.T.dot(hidden_delta)

print(output)
