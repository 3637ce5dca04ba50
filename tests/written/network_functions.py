"""A tanh classifier of any depth as a module of functions. Samples are columns."""

import numpy as np


def init_network(sizes, seed=0):
    rng = np.random.default_rng(seed)
    weights = [rng.normal(size=(sizes[k + 1], sizes[k])) * 0.5 for k in range(len(sizes) - 1)]
    biases = [np.zeros((size, 1)) for size in sizes[1:]]
    return weights, biases


def softmax(Z):
    E = np.exp(Z - Z.max(axis=0))
    return E / E.sum(axis=0)


def tanh_derivative(A):
    return 1 - np.power(A, 2)


def forward_pass(X, weights, biases):
    activations = [X]
    for k in range(len(weights)):
        Z = weights[k] @ activations[k] + biases[k]
        activations.append(softmax(Z) if k == len(weights) - 1 else np.tanh(Z))
    return activations


def cross_entropy(P, Y):
    return -np.sum(Y * np.log(P)) / Y.shape[1]


def backward_pass(activations, Y, weights):
    m = Y.shape[1]
    dWs, dbs = [], []
    dZ = activations[-1] - Y
    for k in reversed(range(len(weights))):
        dWs.insert(0, dZ @ activations[k].T / m)
        dbs.insert(0, np.sum(dZ, axis=1, keepdims=True) / m)
        if k > 0:
            dA = weights[k].T @ dZ
            dZ = dA * tanh_derivative(activations[k])
    return dWs, dbs


def gradient_step(weights, biases, dWs, dbs, alpha):
    for k in range(len(weights)):
        weights[k] = weights[k] - alpha * dWs[k]
        biases[k] = biases[k] - alpha * dbs[k]


def train(X, Y, sizes, alpha=0.1, iterations=500):
    """X is (sizes[0], m), and Y is one-hot, (sizes[-1], m)."""
    weights, biases = init_network(sizes)
    costs = []
    for _ in range(iterations):
        activations = forward_pass(X, weights, biases)
        costs.append(cross_entropy(activations[-1], Y))
        dWs, dbs = backward_pass(activations, Y, weights)
        gradient_step(weights, biases, dWs, dbs, alpha)
    return weights, biases, costs
