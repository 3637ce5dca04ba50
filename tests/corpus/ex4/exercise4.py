import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def sigmoid_gradient(z):
    return np.multiply(sigmoid(z), 1 - sigmoid(z))


def backprop(params, input_size, hidden_size, num_labels, X, y, learning_rate):
    X, y = np.matrix(X), np.matrix(y)
    m = X.shape[0]
    split = hidden_size * (input_size + 1)
    theta1 = np.matrix(params[:split].reshape(hidden_size, input_size + 1))
    theta2 = np.matrix(params[split:].reshape(num_labels, hidden_size + 1))

    a1 = np.hstack([np.ones((m, 1)), X])
    a2 = np.hstack([np.ones((m, 1)), sigmoid(a1 * theta1.T)])
    h = sigmoid(a2 * theta2.T)
    J = (np.multiply(-y, np.log(h)) - np.multiply(1 - y, np.log(1 - h))).sum() / m
    J += learning_rate / m * (np.square(theta1[:, 1:]).sum() + np.square(theta2[:, 1:]).sum())

    d3 = h - y
    d2 = np.multiply(d3 * theta2, sigmoid_gradient(a2))[:, 1:]
    delta1, delta2 = d2.T * a1 / m, d3.T * a2 / m
    delta1[:, 1:] += theta1[:, 1:] * learning_rate / m
    delta2[:, 1:] += theta2[:, 1:] * learning_rate / m
    return J, np.concatenate((np.ravel(delta1), np.ravel(delta2)))
