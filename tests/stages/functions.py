from pathlib import Path

Path("layers.py").write_text(
    """import numpy as np


def sigmoid(t):
    return 1 / (1 + np.exp(-t))


def sigmoid_prime(t):
    return sigmoid(t) * (1 - sigmoid(t))
"""
)
