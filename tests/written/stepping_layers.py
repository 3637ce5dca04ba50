"""Layers whose backward method also steps their weights. Samples are columns."""

import numpy as np


class FullyConnected:
    def __init__(self, input_size, output_size):
        self.weights = np.random.randn(output_size, input_size)
        self.bias = np.random.randn(output_size, 1)

    def forward(self, inputs):
        self.inputs = inputs
        return np.dot(self.weights, inputs) + self.bias

    def backward(self, upstream, rate):
        weights_gradient = np.dot(upstream, self.inputs.T)
        input_gradient = np.dot(self.weights.T, upstream)
        self.weights -= rate * weights_gradient
        self.bias -= rate * np.sum(upstream, axis=1, keepdims=True)
        return input_gradient


def softplus_prime(x):
    return 1 / (1 + np.exp(-x))


class Softplus:
    def forward(self, inputs):
        self.inputs = inputs
        return np.logaddexp(0, inputs)

    def backward(self, upstream, rate):
        return np.multiply(upstream, softplus_prime(self.inputs))


class TanhLayer:
    def __init__(self, input_size, output_size):
        self.W = np.random.uniform(-0.5, 0.5, (output_size, input_size))
        self.b = np.zeros((output_size, 1))

    def forward(self, x):
        self.x = x
        self.a = np.tanh(self.W @ x + self.b)
        return self.a

    def backward(self, upstream, rate):
        delta = upstream * (1 - self.a * self.a)
        downstream = self.W.T @ delta
        self.W = self.W - rate * (delta @ self.x.T)
        self.b = self.b - rate * delta.sum(axis=1, keepdims=True)
        return downstream
