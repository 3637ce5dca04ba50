"""Week 5 homework, moved from Octave to NumPy."""

import numpy as np
from scipy.special import expit


def nnCostFunction(nn_params, input_size, hidden_size, num_labels, X, y, Lambda):
    cut = hidden_size * (input_size + 1)
    T1 = nn_params[:cut].reshape((hidden_size, input_size + 1), order="F")
    T2 = nn_params[cut:].reshape((num_labels, hidden_size + 1), order="F")
    m = X.shape[0]
    Y = (y.reshape(-1, 1) == np.arange(1, num_labels + 1)).astype(float)

    a1 = np.c_[np.ones(m), X]
    a2 = np.c_[np.ones(m), expit(a1 @ T1.T)]
    h = expit(a2 @ T2.T)

    J = -np.trace(Y.T @ np.log(h) + (1 - Y).T @ np.log(1 - h)) / m
    J += Lambda / (2 * m) * (np.square(T1[:, 1:]).sum() + np.square(T2[:, 1:]).sum())

    d3 = h - Y
    d2 = (d3 @ T2 * a2 * (1 - a2))[:, 1:]
    G1 = d2.T @ a1 / m + Lambda / m * np.c_[np.zeros(hidden_size), T1[:, 1:]]
    G2 = d3.T @ a2 / m + Lambda / m * np.c_[np.zeros(num_labels), T2[:, 1:]]
    return J, np.r_[G1.ravel("F"), G2.ravel("F")]
