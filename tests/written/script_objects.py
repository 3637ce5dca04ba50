"""A network made of layer objects, with a loss object and an optimiser."""

import numpy as np

rng = np.random.default_rng(2)


class Linear:
    def __init__(self, fan_in, fan_out):
        self.w = rng.normal(0, fan_in**-0.5, (fan_out, fan_in))
        self.b = np.zeros(fan_out)

    def forward(self, x):
        self.x = x
        return x @ self.w.T + self.b

    def backward(self, grad):
        self.grad_w = grad.T @ self.x
        self.grad_b = grad.sum(axis=0)
        return grad @ self.w


class ELU:
    def forward(self, x):
        self.x = x
        self.y = np.where(x > 0, x, np.exp(x) - 1)
        return self.y

    def backward(self, grad):
        return grad * np.where(self.x > 0, 1, self.y + 1)


class SiLU:
    def forward(self, x):
        self.x = x
        self.gate = 1 / (1 + np.exp(-x))
        return x * self.gate

    def backward(self, grad):
        slope = self.gate + self.x * self.gate * (1 - self.gate)
        return grad * slope


class CrossEntropy:
    def forward(self, logits, onehot):
        e = np.exp(logits - logits.max(axis=1, keepdims=True))
        self.probs = e / e.sum(axis=1, keepdims=True)
        self.onehot = onehot
        return -np.sum(onehot * np.log(self.probs)) / len(logits)

    def backward(self):
        return (self.probs - self.onehot) / len(self.probs)


class Sequential:
    def __init__(self, *layers):
        self.layers = layers

    def forward(self, x):
        for layer in self.layers:
            x = layer.forward(x)
        return x

    def backward(self, grad):
        for layer in reversed(self.layers):
            grad = layer.backward(grad)


class SGD:
    def __init__(self, model, lr):
        self.layers = [layer for layer in model.layers if isinstance(layer, Linear)]
        self.lr = lr

    def step(self):
        for layer in self.layers:
            layer.w -= self.lr * layer.grad_w
            layer.b -= self.lr * layer.grad_b


def main():
    features = rng.normal(size=(40, 4))
    targets = np.eye(3)[np.argmax(features[:, :3] ** 2, axis=1)]
    model = Sequential(Linear(4, 6), ELU(), Linear(6, 6), SiLU(), Linear(6, 3))
    criterion = CrossEntropy()
    optimiser = SGD(model, lr=0.2)
    for epoch in range(250):
        loss = criterion.forward(model.forward(features), targets)
        model.backward(criterion.backward())
        optimiser.step()
        if epoch % 50 == 0:
            print(f"epoch {epoch:3d}  loss {loss:.4f}")


if __name__ == "__main__":
    main()
