"""Ten layers, each with a forward and a backward method."""

import numpy as np


class Dense:
    def __init__(self, n_in, n_out):
        self.W = np.random.randn(n_in, n_out) / np.sqrt(n_in)
        self.b = np.zeros(n_out)

    def forward(self, x):
        self.x = x
        return x @ self.W + self.b

    def backward(self, dout):
        self.dW = self.x.T @ dout
        self.db = dout.sum(axis=0)
        return dout @ self.W.T


class ReLU:
    def forward(self, x):
        self.x = x
        return np.maximum(0, x)

    def backward(self, dout):
        dx = dout.copy()
        dx[self.x <= 0] = 0
        return dx


class Tanh:
    def forward(self, x):
        self.out = np.tanh(x)
        return self.out

    def backward(self, grad):
        return grad * (1 - self.out**2)


class Sigmoid:
    def forward(self, x):
        self.y = 1 / (1 + np.exp(-x))
        return self.y

    def backward(self, dy):
        slope = self.y * (1 - self.y)
        return dy * slope


class Softmax:
    def forward(self, logits):
        e = np.exp(logits - logits.max(axis=1, keepdims=True))
        self.probs = e / e.sum(axis=1, keepdims=True)
        return self.probs

    def backward(self, dprobs):
        inner = np.sum(dprobs * self.probs, axis=1, keepdims=True)
        return self.probs * (dprobs - inner)


class BatchNorm:
    def __init__(self, num_features, momentum=0.9, eps=1e-5):
        self.gamma = np.ones(num_features)
        self.beta = np.zeros(num_features)
        self.running_mean = np.zeros(num_features)
        self.running_var = np.ones(num_features)
        self.momentum = momentum
        self.eps = eps

    def forward(self, x, training=True):
        if training:
            mean, var = x.mean(axis=0), x.var(axis=0)
            self.running_mean = self.momentum * self.running_mean + (1 - self.momentum) * mean
            self.running_var = self.momentum * self.running_var + (1 - self.momentum) * var
        else:
            mean, var = self.running_mean, self.running_var
        self.centered = x - mean
        self.std = np.sqrt(var + self.eps)
        self.x_hat = self.centered / self.std
        return self.gamma * self.x_hat + self.beta

    def backward(self, dout):
        N = dout.shape[0]
        self.dgamma = np.sum(dout * self.x_hat, axis=0)
        self.dbeta = np.sum(dout, axis=0)
        dx_hat = dout * self.gamma
        dvar = -0.5 * np.sum(dx_hat * self.centered, axis=0) / self.std**3
        dmean = -np.sum(dx_hat, axis=0) / self.std
        return dx_hat / self.std + 2 * dvar * self.centered / N + dmean / N


class LayerNorm:
    def __init__(self, dim, eps=1e-5):
        self.params = {"gain": np.ones(dim), "bias": np.zeros(dim)}
        self.grads = {}
        self.eps = eps

    def forward(self, x):
        rstd = 1 / np.sqrt(x.var(axis=-1, keepdims=True) + self.eps)
        norm = (x - x.mean(axis=-1, keepdims=True)) * rstd
        self.cache = norm, rstd
        return norm * self.params["gain"] + self.params["bias"]

    def backward(self, dout):
        norm, rstd = self.cache
        self.grads["gain"] = (dout * norm).sum(axis=0)
        self.grads["bias"] = dout.sum(axis=0)
        dnorm = dout * self.params["gain"]
        dx = dnorm - dnorm.mean(axis=-1, keepdims=True)
        dx -= norm * (dnorm * norm).mean(axis=-1, keepdims=True)
        return dx * rstd


class Conv2D:
    def __init__(self, in_channels, out_channels, kernel_size=3, stride=1, padding=1):
        shape = (out_channels, in_channels, kernel_size, kernel_size)
        self.weight = 0.1 * np.random.randn(*shape)
        self.bias = np.zeros(out_channels)
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding

    def forward(self, x):
        k, s, p = self.kernel_size, self.stride, self.padding
        self.padded = np.pad(x, ((0, 0), (0, 0), (p, p), (p, p)))
        N, _, H, W = self.padded.shape
        out = np.zeros((N, len(self.weight), (H - k) // s + 1, (W - k) // s + 1))
        for n in range(N):
            for f in range(out.shape[1]):
                for i in range(out.shape[2]):
                    for j in range(out.shape[3]):
                        patch = self.padded[n, :, i * s : i * s + k, j * s : j * s + k]
                        out[n, f, i, j] = np.sum(patch * self.weight[f]) + self.bias[f]
        return out

    def backward(self, dout):
        k, s, p = self.kernel_size, self.stride, self.padding
        _, _, H, W = self.padded.shape
        dpadded = np.zeros_like(self.padded)
        self.grad_weight = np.zeros_like(self.weight)
        self.grad_bias = dout.sum(axis=(0, 2, 3))
        for n in range(dout.shape[0]):
            for f in range(dout.shape[1]):
                for i in range(dout.shape[2]):
                    for j in range(dout.shape[3]):
                        top, left = i * s, j * s
                        g = dout[n, f, i, j]
                        self.grad_weight[f] += g * self.padded[n, :, top : top + k, left : left + k]
                        dpadded[n, :, top : top + k, left : left + k] += g * self.weight[f]
        return dpadded[:, :, p : H - p, p : W - p]


class MaxPool2D:
    def __init__(self, size=2):
        self.size = size

    def forward(self, x):
        self.x = x
        N, C, H, W = x.shape
        s = self.size
        out = np.zeros((N, C, H // s, W // s))
        for i in range(H // s):
            for j in range(W // s):
                out[:, :, i, j] = x[:, :, i * s : (i + 1) * s, j * s : (j + 1) * s].max(axis=(2, 3))
        return out

    def backward(self, dout):
        s = self.size
        dx = np.zeros_like(self.x)
        for n, c, i, j in np.ndindex(dout.shape):
            window = self.x[n, c, i * s : (i + 1) * s, j * s : (j + 1) * s]
            row, col = np.unravel_index(np.argmax(window), window.shape)
            dx[n, c, i * s + row, j * s + col] += dout[n, c, i, j]
        return dx


class RNN:
    """Maps (batch, time, input_size) to the hidden states, (batch, time, hidden_size)."""

    def __init__(self, input_size, hidden_size):
        self.params = {
            "Wx": np.random.randn(input_size, hidden_size) / np.sqrt(input_size),
            "Wh": np.random.randn(hidden_size, hidden_size) / np.sqrt(hidden_size),
            "b": np.zeros(hidden_size),
        }

    def forward(self, x):
        Wx, Wh, b = self.params["Wx"], self.params["Wh"], self.params["b"]
        self.x = x
        self.hs = [np.zeros((x.shape[0], len(b)))]
        for t in range(x.shape[1]):
            self.hs.append(np.tanh(x[:, t] @ Wx + self.hs[-1] @ Wh + b))
        return np.stack(self.hs[1:], axis=1)

    def backward(self, dhs):
        self.grads = {name: np.zeros_like(value) for name, value in self.params.items()}
        dx = np.zeros_like(self.x)
        dh_next = np.zeros_like(self.hs[0])
        for t in reversed(range(self.x.shape[1])):
            dh = dhs[:, t] + dh_next
            da = dh * (1 - self.hs[t + 1] ** 2)
            self.grads["Wx"] += self.x[:, t].T @ da
            self.grads["Wh"] += self.hs[t].T @ da
            self.grads["b"] += da.sum(axis=0)
            dx[:, t] = da @ self.params["Wx"].T
            dh_next = da @ self.params["Wh"].T
        return dx
