"""Pairs of functions: the forward one returns a cache, which the backward one takes."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def affine_forward(x, w, b):
    """x is (N, D), w is (D, M) and b is (M,)."""
    return x.dot(w) + b, (x, w)


def affine_backward(dout, cache):
    x, w = cache
    dx = dout.dot(w.T)
    dw = x.T.dot(dout)
    db = np.sum(dout, axis=0)
    return dx, dw, db


def leaky_relu_forward(x, alpha=0.1):
    return np.where(x > 0, x, alpha * x), (x, alpha)


def leaky_relu_backward(dout, cache):
    x, alpha = cache
    return dout * np.where(x > 0, 1.0, alpha)


def lstm_step_forward(x, prev_h, prev_c, Wx, Wh, b):
    """x is (N, D), the states are (N, H), Wx is (D, 4H), Wh is (H, 4H) and b is (4H,)."""
    H = prev_h.shape[1]
    a = x @ Wx + prev_h @ Wh + b
    i = sigmoid(a[:, :H])
    f = sigmoid(a[:, H : 2 * H])
    o = sigmoid(a[:, 2 * H : 3 * H])
    g = np.tanh(a[:, 3 * H :])
    next_c = f * prev_c + i * g
    tanh_c = np.tanh(next_c)
    next_h = o * tanh_c
    return next_h, next_c, (x, prev_h, prev_c, Wx, Wh, i, f, o, g, tanh_c)


def lstm_step_backward(dnext_h, dnext_c, cache):
    x, prev_h, prev_c, Wx, Wh, i, f, o, g, tanh_c = cache
    dc = dnext_c + dnext_h * o * (1 - tanh_c**2)
    dprev_c = dc * f
    di = dc * g * i * (1 - i)
    df = dc * prev_c * f * (1 - f)
    do = dnext_h * tanh_c * o * (1 - o)
    dg = dc * i * (1 - g**2)
    da = np.hstack((di, df, do, dg))
    dx = da @ Wx.T
    dprev_h = da @ Wh.T
    dWx = x.T @ da
    dWh = prev_h.T @ da
    db = da.sum(axis=0)
    return dx, dprev_h, dprev_c, dWx, dWh, db


def attention_forward(Q, K, V):
    """Q, K and V are (T, d)."""
    scale = 1 / np.sqrt(Q.shape[1])
    scores = Q @ K.T * scale
    P = np.exp(scores - scores.max(axis=1, keepdims=True))
    P /= P.sum(axis=1, keepdims=True)
    return P @ V, {"Q": Q, "K": K, "V": V, "P": P, "scale": scale}


def attention_backward(dout, cache):
    P = cache["P"]
    dV = P.T @ dout
    dP = dout @ cache["V"].T
    dscores = P * (dP - np.sum(dP * P, axis=1, keepdims=True))
    dQ = dscores @ cache["K"] * cache["scale"]
    dK = dscores.T @ cache["Q"] * cache["scale"]
    return dQ, dK, dV
