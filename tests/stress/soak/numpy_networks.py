"""Right backprop in NumPy, in many ways that differ only in how they round."""

from dataclasses import dataclass

import ml_dtypes  # noqa: F401  (it teaches NumPy the name "bfloat16")
import numpy as np

from tests.stress.soak import formulas


def _one_by_one(terms):
    return np.add.accumulate(terms, axis=0)[-1]


def _in_pairs(terms):
    while len(terms) > 1:
        half = len(terms) // 2
        terms = np.concatenate([terms[:half] + terms[half : 2 * half], terms[2 * half :]])
    return terms[0]


# Each sums over the first axis, rounding every partial sum to the terms' type.
SUMS = {
    "library": lambda terms: terms.sum(axis=0),
    "forwards": _one_by_one,
    "backwards": lambda terms: _one_by_one(terms[::-1]),
    "ascending": lambda terms: _one_by_one(np.sort(terms, axis=0)),
    "pairs": _in_pairs,
}


@dataclass(frozen=True)
class Style:
    stable: bool  # the formulas that keep their tails, or else the textbook's
    order: str  # of every sum
    batch: int | None  # samples to a pass, whose gradients are then accumulated
    scale_first: bool  # the reduction's factor goes on the deltas, or else on the sums
    # "plain" works in the type throughout. "stored" works in float32 and rounds to the type between
    # layers. "master" does too, and keeps the loss and the gradients in float32.
    precision: str

    def __str__(self):
        words = ["stable" if self.stable else "textbook", f"{self.order} sums"]
        words += [f"batches of {self.batch}"] * bool(self.batch)
        words += ["scaled first"] * self.scale_first
        return ", ".join(["NumPy", *words, *[self.precision] * (self.precision != "plain")])


def network(objective, dtype, style):
    units = formulas.STABLE_UNITS if style.stable else formulas.TEXTBOOK_UNITS
    working = dtype if style.precision == "plain" else "float32"
    add = SUMS[style.order]

    def stored(array):
        return np.asarray(array).astype(dtype).astype(working)

    def product(left, right):
        if style.order == "library":
            return (left @ right).astype(working)
        return add(left.T[:, :, None] * right[:, None, :])

    def one_pass(thetas, X, Y, scale):
        inputs, slopes = [X], []
        for theta in thetas:
            z = stored(product(inputs[-1], theta[:, 1:].T) + theta[:, 0])
            if len(inputs) < len(thetas):
                value, slope = units[objective.hidden](z)
                slopes.append(slope.astype(working))
                inputs.append(stored(value))
        costs, delta = _head(objective, style, units, z, Y)
        costs, delta = (np.asarray(part * scale).astype(working) for part in (costs, delta))
        grads = []
        for theta, a in zip(thetas[::-1], inputs[::-1], strict=True):
            delta = stored(delta)
            grads.insert(0, np.column_stack([add(delta), product(delta.T, a)]))
            if slopes:
                delta = stored(product(delta, theta[:, 1:])) * slopes.pop()
        return [add(costs.ravel()), *grads]

    def f(thetas, X, Y, lam):
        X, Y, *thetas = map(stored, (X, Y, *thetas))
        m, first = len(X), 1 - objective.penalize_bias
        count = {"mean": m, "sum": 1, "mean-all": Y.size}[objective.reduction]
        scale, divisor = (1 / count, 1) if style.scale_first else (1, count)
        step = style.batch or m
        passes = [
            one_pass(thetas, X[i : i + step], Y[i : i + step], scale) for i in range(0, m, step)
        ]
        J, *grads = (add(np.array(parts)) / divisor for parts in zip(*passes, strict=True))
        if factor := formulas.PENALTIES[objective.penalty](lam, m):
            for theta, grad in zip(thetas, grads, strict=True):
                J = J + factor * add(np.square(theta[:, first:]).ravel())
                grad[:, first:] += 2 * factor * theta[:, first:]
        returned = "float32" if style.precision == "master" else dtype
        return np.asarray(J).astype(returned), [grad.astype(returned) for grad in grads]

    return f


def _head(objective, style, units, z, Y):
    """The costs, and their slopes in the logits."""
    add, entropy = SUMS[style.order], objective.loss == "cross-entropy"
    cost = (formulas.STABLE_COSTS if style.stable else formulas.TEXTBOOK_COSTS)[objective.loss]
    if objective.softmax:
        z = z - z.max(axis=1, keepdims=True) if style.stable else z
        total = add(np.exp(z).T)[:, None]
        h = np.exp(z) / total
        if entropy:
            return Y * (np.log(total) - z if style.stable else -np.log(h)), h - Y
        costs, pull = cost(h, Y)
        pull = pull.astype(z.dtype)
        return costs, h * (pull - add((h * pull).T)[:, None])
    h, slope = units[objective.output](z)
    if entropy and style.stable:
        return Y * formulas.softplus(-z) + (1 - Y) * formulas.softplus(z), h - Y
    costs, pull = cost(h, Y)
    return costs, pull.astype(z.dtype) * slope.astype(z.dtype)
