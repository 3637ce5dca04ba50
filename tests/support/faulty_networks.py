"""A NumPy network with faults to switch on, written without the derivations or the diagnosis."""

import numpy as np

from proofs_check.conformance.subject import Answer
from tests.support import networks as n


def evaluator(objective, faults, precision, offers=("loss", "gradient")):
    """Works in float64 and rounds its results, or in float32 or float16 throughout."""
    on = set(faults.split())
    dtype = np.float32 if precision.name == "bfloat16" else np.dtype(precision.name)
    unit = n.UNITS[objective.hidden]
    totals = {}

    def head(z, Y):
        eps = 1e-8 * ("log-eps" in on)
        if objective.softmax:
            e = np.exp(z - z.max(axis=1, keepdims=True))
            h = e / e.sum(axis=1, keepdims=True)
            return -Y * np.log(h + eps), h - Y, -Y / h, h * (1 - h)
        h, slope = n.UNITS[objective.output](z)
        if objective.loss == "squared":
            return (h - Y) ** 2 / 2, (h - Y) * slope, h - Y, slope
        negative = (1 - Y) * np.log(1 - h + eps) * ("no-negative" not in on)
        delta = (h - Y) / (slope + 1e-7) * slope if "quotient-eps" in on else h - Y
        return -Y * np.log(h + eps) - negative, delta, (h - Y) / slope, slope

    def penalised(theta, inputs, side):
        kept = theta.copy()
        if "last-column" in on:
            kept[:, -1] = 0
        elif f"bias-{side}" not in on:
            kept[:, 0] = 0
        if "narrow" in on:
            kept[:, inputs + 1 :] = 0
        return kept

    def f(thetas, X, Y, lam):
        m, K = Y.shape
        inputs, slopes = [n.with_ones(X)], []
        for theta in thetas[:-1]:
            width = theta.shape[1] - 1
            reach = 1 + (width - width % 8 if "lanes" in on and width > 8 else width)
            z = inputs[-1][:, :reach] @ theta[:, :reach].T
            a, slope = unit(z)
            slope = unit(a)[1] if "at-activation" in on else slope
            slope = np.where(z == 0, 2, slope) if "at-zero" in on else slope
            slope = np.roll(slope, 1, axis=0) if "rolled" in on else slope
            inputs.append(n.with_ones(a))
            slopes.append(1 if "no-slope" in on else slope.astype(dtype))
        costs, delta, pull, slope = head(inputs[-1] @ thetas[-1].T, Y)
        delta = delta * slope if "slope-twice" in on else pull if "no-output" in on else delta
        if "blocks" in on and m > 64:
            delta[m - m % 64 :] = 0
        factor = objective.penalty_factor(lam, m)
        squares = sum((penalised(t, X.shape[1], "loss") ** 2).sum() for t in thetas)
        J = costs.sum() / m / (K if "over-outputs" in on else 1)
        J += factor * squares * (2 if "not-halved" in on else 1)
        J += factor * thetas[0][0, 0] ** 4 if "quartic" in on else 0
        grads = []
        for layer, theta in reversed(list(enumerate(thetas))):
            decay = 2 * factor * penalised(theta, X.shape[1], "gradient")
            decay = decay * (m if "penalty-m" in on else 0 if "no-penalty" in on else 1)
            grad = delta.T @ inputs[layer] / (1 if "summed" in on else m) + decay
            if "in-loop" in on:
                grad = 0
                for d, a in zip(delta, inputs[layer], strict=True):
                    grad = (grad + np.outer(d, a)) / m + decay
            if layer:
                used = theta - 0.5 * grad if "updated" in on else theta
                back = pull if "hidden-no-output" in on and not grads else delta
                delta = back @ used[:, 1:] * slopes[layer - 1]
            grad = grad * (1.7 if "first-layer" in on and not layer else 1)
            grad = grad / (m if "twice" in on else 1) * (-1 if "sign" in on else 1)
            if "accumulates" in on:
                grad = totals[layer, grad.shape] = totals.get((layer, grad.shape), 0) + grad
            grads.insert(0, np.clip(grad, -2, 2) if "clipped" in on else grad)
        return J, grads

    def evaluate(case):
        X, Y, *thetas = (a.astype(dtype) for a in (case.X, case.Y, *case.thetas))
        if "stale" in on:
            X = totals.setdefault((case.m, case.sizes), X)
        with np.errstate(all="ignore"):
            J, grads = f(thetas, X, Y, case.lam)
            J, *grads = (precision.round(np.asarray(a, np.float64)) for a in (J, *grads))
        return Answer(
            float(J) if "loss" in offers else None,
            tuple(grads) if "gradient" in offers else None,
            precision,
        )

    return evaluate
