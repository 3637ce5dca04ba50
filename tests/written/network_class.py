"""A network class whose train method holds the whole backward pass."""

import numpy as np


class NeuralNetwork:
    def __init__(self, input_size, hidden_size, output_size, learning_rate=0.1):
        self.weights_ih = np.random.randn(input_size, hidden_size) * 0.5
        self.bias_h = np.zeros((1, hidden_size))
        self.weights_ho = np.random.randn(hidden_size, output_size) * 0.5
        self.bias_o = np.zeros((1, output_size))
        self.learning_rate = learning_rate

    def sigmoid(self, z):
        return 1 / (1 + np.exp(-z))

    def sigmoid_slope(self, a):
        return a * (1 - a)

    def predict(self, X):
        self.hidden = self.sigmoid(X.dot(self.weights_ih) + self.bias_h)
        return self.sigmoid(self.hidden.dot(self.weights_ho) + self.bias_o)

    def train(self, X, y, epochs=1000):
        losses = []
        for _ in range(epochs):
            output = self.predict(X)
            losses.append(np.mean((y - output) ** 2))

            d_output = 2 * (output - y) * self.sigmoid_slope(output) / y.size
            d_hidden = d_output.dot(self.weights_ho.T) * self.sigmoid_slope(self.hidden)

            self.weights_ho -= self.learning_rate * self.hidden.T.dot(d_output)
            self.bias_o -= self.learning_rate * np.sum(d_output, axis=0, keepdims=True)
            self.weights_ih -= self.learning_rate * X.T.dot(d_hidden)
            self.bias_h -= self.learning_rate * np.sum(d_hidden, axis=0, keepdims=True)
        return losses
