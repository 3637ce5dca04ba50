"""The networks that a mutant is run on, and the textbook answer for each. No backproof here."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax

_UNITS = {
    "sigmoid": (expit, lambda z, at_zero: expit(z) * expit(-z)),
    "tanh": (np.tanh, lambda z, at_zero: np.cosh(z) ** -2),
    "relu": (lambda z: np.maximum(z, 0), np.heaviside),
}
_PENALTIES = {"lam/(2*m)": lambda m: 0.5 / m, "lam/2": lambda m: 0.5, "lam": lambda m: 1.0}
# Sizes, samples and lambda. Unequal sizes expose a transpose; sizes of 1 expose a lost axis.
_SHAPES = (
    ((4, 5, 3), 7, 0.7),
    ((4, 5, 1), 7, 1.9),
    ((3, 3, 3), 3, 2.5),
    ((5, 2, 6), 1, 1.3),
    ((1, 1, 2), 2, 0.0),
    ((1, 1, 1), 1, 0.4),
    ((2, 9, 4), 23, 3.0),
    ((3, 4, 5, 2), 6, 0.6),
    ((3, 4, 5, 1), 6, 0.6),
    ((2, 3, 3, 4, 3, 2), 4, 1.1),
    ((2, 3, 3, 4, 3, 1), 4, 1.1),
    ((4, 3), 5, 0.8),
    ((4, 1), 5, 0.8),
)


@dataclass(frozen=True)
class Probe:
    weights: list  # each (out, in)
    biases: list
    X: np.ndarray  # a row for each sample
    Y: np.ndarray  # one-hot, or a column of zeros and ones
    lam: float

    @property
    def sizes(self):
        return [self.X.shape[1], *map(len, self.biases)]

    def __str__(self):
        return f"{'-'.join(map(str, self.sizes))}, m = {len(self.X)}"


@dataclass(frozen=True)
class Goal:
    hidden: str
    head: str  # "sigmoid" or "softmax" with cross-entropy, or a sigmoid with the "squared" loss
    penalty: str | None
    slope_at_zero: float = 0.0  # of a ReLU

    def __str__(self):
        slope = f" with slope {self.slope_at_zero:g} at 0" if self.hidden == "relu" else ""
        return f"{self.hidden}{slope}, {self.head}, penalty {self.penalty}"


def _probe(rng, sizes, m, lam, kink):
    pairs = list(zip(sizes[1:], sizes, strict=False))
    weights = [rng.normal(0, inputs**-0.5, (outputs, inputs)) for outputs, inputs in pairs]
    biases = [rng.normal(0.2, 0.5, outputs) for outputs, _ in pairs]
    if kink:
        weights[0][0] = biases[0][0] = 0
    K = sizes[-1]
    Y = np.eye(K)[rng.integers(K, size=m)] if K > 1 else np.arange(1.0, m + 1)[:, None] % 2
    return Probe(weights, biases, rng.normal(size=(m, sizes[0])), Y, lam)


def probes():
    """Each shape twice, the second time with a unit whose logit is exactly 0."""
    rng = np.random.default_rng(0)
    return [_probe(rng, *shape, kink) for kink in (False, True) for shape in _SHAPES]


def flat(weights, biases):
    return np.concatenate([np.ravel(array) for array in (*weights, *biases)])


def _head(name, z, Y):
    """The sum of all costs, and its gradient in the logits."""
    if name == "softmax":
        log_h = log_softmax(z, axis=1)
        return -np.sum(Y * log_h), np.exp(log_h) - Y
    h = expit(z)
    if name == "squared":
        return np.sum((h - Y) ** 2) / 2, (h - Y) * h * (1 - h)
    return np.sum(np.logaddexp(0, z) - Y * z), h - Y


def answer(goal, probe):
    """Every part that a driver may give, by name."""
    unit, slope = _UNITS[goal.hidden]
    m, inputs, logits = len(probe.X), [], []
    for W, b in zip(probe.weights, probe.biases, strict=True):
        inputs.append(unit(logits[-1]) if logits else probe.X)
        logits.append(inputs[-1] @ W.T + b)
    cost, delta = _head(goal.head, logits.pop(), probe.Y)
    dW, db = [], []
    for W in reversed(probe.weights):
        dW.insert(0, delta.T @ inputs.pop() / m)
        db.insert(0, delta.mean(axis=0))
        if logits:
            delta = delta @ W * slope(logits.pop(), goal.slope_at_zero)
    factor = probe.lam * _PENALTIES[goal.penalty](m) if goal.penalty else 0
    gradient = flat([g + 2 * factor * W for g, W in zip(dW, probe.weights, strict=True)], db)
    return {
        "loss": cost / m + factor * sum(np.sum(W**2) for W in probe.weights),
        "gradient": gradient,
        "update step": gradient,
        "unpenalised gradient": flat(dW, db),
    }
