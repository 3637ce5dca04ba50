"""A small network in plain Python, which steps after every sample."""

import math
import random

random.seed(5)
samples = [
    ([0.9, 0.2], [1, 0]),
    ([0.1, 0.8], [1, 0]),
    ([0.7, 0.9], [0, 1]),
    ([0.2, 0.3], [0, 1]),
]
N_IN, N_HIDDEN, N_OUT = 2, 3, 2
RATE = 0.5

w1 = [[random.uniform(-1, 1) for _ in range(N_IN)] for _ in range(N_HIDDEN)]
b1 = [0.0] * N_HIDDEN
w2 = [[random.uniform(-1, 1) for _ in range(N_HIDDEN)] for _ in range(N_OUT)]
b2 = [0.0] * N_OUT


def layer(weights, biases, values):
    result = []
    for j in range(len(weights)):
        total = biases[j]
        for i in range(len(values)):
            total += weights[j][i] * values[i]
        result.append(1 / (1 + math.exp(-total)))
    return result


for epoch in range(100):
    error = 0.0
    for x, target in samples:
        hidden = layer(w1, b1, x)
        out = layer(w2, b2, hidden)
        error += sum(0.5 * (target[k] - out[k]) ** 2 for k in range(N_OUT))

        out_delta = [(out[k] - target[k]) * out[k] * (1 - out[k]) for k in range(N_OUT)]
        hidden_delta = []
        for j in range(N_HIDDEN):
            blame = 0.0
            for k in range(N_OUT):
                blame += out_delta[k] * w2[k][j]
            hidden_delta.append(blame * hidden[j] * (1 - hidden[j]))

        for k in range(N_OUT):
            for j in range(N_HIDDEN):
                w2[k][j] -= RATE * out_delta[k] * hidden[j]
            b2[k] -= RATE * out_delta[k]
        for j in range(N_HIDDEN):
            for i in range(N_IN):
                w1[j][i] -= RATE * hidden_delta[j] * x[i]
            b1[j] -= RATE * hidden_delta[j]
    if epoch % 25 == 0:
        print("epoch", epoch, "error", round(error, 4))
