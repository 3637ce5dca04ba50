"""Part 4 of the series: backpropagation with matrices."""

import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def sigmoid_gradient(z):
    return np.multiply(sigmoid(z), 1 - sigmoid(z))


def backprop(params, input_size, hidden_size, num_labels, X, y, learning_rate):
    m = X.shape[0]
    X, y = np.matrix(X), np.matrix(y)  # y is one-hot
    split = hidden_size * (input_size + 1)
    th1 = np.matrix(params[:split].reshape(hidden_size, input_size + 1))
    th2 = np.matrix(params[split:].reshape(num_labels, hidden_size + 1))

    a1 = np.insert(X, 0, 1, axis=1)
    a2 = np.insert(sigmoid(a1 * th1.T), 0, 1, axis=1)
    h = sigmoid(a2 * th2.T)
    J = -(np.multiply(y, np.log(h)) + np.multiply(1 - y, np.log(1 - h))).sum() / m
    J += learning_rate / (2 * m) * (np.power(th1[:, 1:], 2).sum() + np.power(th2[:, 1:], 2).sum())

    d3 = h - y
    d2 = np.multiply(d3 * th2, sigmoid_gradient(a2))[:, 1:]
    g1 = (d2.T * a1 + learning_rate * th1) / m
    g2 = (d3.T * a2 + learning_rate * th2) / m
    return J, np.concatenate((np.ravel(g1), np.ravel(g2)))
