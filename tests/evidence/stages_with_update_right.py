"""Right code, with an `update` that returns arrays shaped like a gradient."""

import numpy as np


def run_forward(x, w, b):
    acts = [x.T]
    for n, (M, c) in enumerate(zip(w, b, strict=False), 1):
        z = M @ acts[-1] + c
        acts.append(1 / (1 + np.exp(-z)) if n < len(w) else np.exp(z) / np.exp(z).sum(axis=0))
    return acts[-1], acts


def run_backward(y, p, acts, w):
    delta, gw, gb = p - y.T, {}, {}
    for n in reversed(range(len(w))):
        gw[n], gb[n] = delta @ acts[n].T, delta.sum(axis=1, keepdims=True)
        delta = w[n].T @ delta * acts[n] * (1 - acts[n])
    return gw, gb


def total_error(y, p):
    return -np.sum(y.T * np.log(p))


def update(w, b, gw, gb, step):
    for n in range(len(w)):
        w[n] = w[n] - step * gw[n]
        b[n] = b[n] - step * gb[n]
    return w, b
