import matplotlib.pyplot as plt
import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def cost_function(nn_params, n_input, n_hidden, n_labels, X, y, lam):
    size1 = n_hidden * (n_input + 1)
    theta1 = nn_params[:size1].reshape(n_hidden, n_input + 1)
    theta2 = nn_params[size1:].reshape(n_labels, n_hidden + 1)
    m = len(y)
    y_matrix = np.array([np.arange(n_labels) == label for label in y], dtype=float)
    a1 = np.column_stack((np.ones(m), X))
    a2 = np.column_stack((np.ones(m), sigmoid(a1 @ theta1.T)))
    a3 = sigmoid(a2 @ theta2.T)
    J = -np.sum(y_matrix * np.log(a3 + 1e-7) + (1 - y_matrix) * np.log(1 - a3 + 1e-7)) / m
    J += lam / (2 * m) * sum(np.sum(t[:, 1:] ** 2) for t in (theta1, theta2))
    delta3 = a3 - y_matrix
    delta2 = (delta3 @ theta2 * a2 * (1 - a2))[:, 1:]
    return J, np.append(delta2.T @ a1, delta3.T @ a2) / m


table = np.loadtxt("digits.csv", delimiter=",")
weights = np.random.randn(30 * 65 + 10 * 31) * 0.1
history = []
for _ in range(100000):
    J, step = cost_function(weights, 64, 30, 10, table[:, :-1], table[:, -1].astype(int), 1)
    weights -= 0.5 * step
    history.append(J)
plt.plot(history)
plt.show()
