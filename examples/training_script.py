"""Fault: the output delta of a squared loss lacks the slope and the 2, and the hidden delta uses
weights already stepped. There is no function: the gradient exists only in the loop.

Right value (torch float64 autograd) of the hidden biases' gradient in the first step:
(-0.04567597401, 0.07518730261).

Running this file prints (-0.117468696, 0.1847333212).
"""

import numpy as np

samples, targets = np.array([[1.0, 2.0], [0.0, -1.0]]), np.array([[1.0], [0.0]])
A, c = np.array([[0.5, -1.0], [0.3, 0.8]]), np.array([0.1, -0.2])
B, d = np.array([[1.0, -2.0]]), np.array([0.5])
rate = 0.1

for epoch in range(20):
    for i, (x, y) in enumerate(zip(samples, targets, strict=False)):
        mid = 1 / (1 + np.exp(-(A @ x + c)))
        out = 1 / (1 + np.exp(-(B @ mid + d)))
        loss = np.mean((out - y) ** 2)
        top = out - y
        stepped = B - rate * np.outer(top, mid)
        low = stepped.T @ top * mid * (1 - mid)
        A, c, B, d = A - rate * np.outer(low, x), c - rate * low, stepped, d - rate * top
        if epoch == i == 0:
            print(low.tolist())
