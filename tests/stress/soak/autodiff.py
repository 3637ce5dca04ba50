"""A right loss from a framework's own functions, whose autodiff gives the gradients."""

from tests.stress.soak import formulas


def loss_of(objective, xp, units, entropies, softmax, widen):
    units = units | {
        "identity": lambda z: z,
        "sin": xp.sin,
        "tanh": xp.tanh,
        formulas.QUICK_GELU: lambda z: z * units["sigmoid"](1.702 * z),
        formulas.SQUARED_RELU: lambda z: xp.square(units["relu"](z)),
        formulas.ALGEBRAIC: lambda z: z / xp.sqrt(1 + z * z),
        formulas.SNAKE: lambda z: z + xp.sin(z) ** 2,
        "softmax": softmax,
    }
    distances = {
        "squared": lambda d: d**2 / 2,
        "absolute": abs,
        formulas.HUBER: lambda d: xp.where(abs(d) < 1, d * d / 2, abs(d) - 0.5),
        formulas.SQUARES: xp.square,
        formulas.LOG_COSH: lambda d: xp.log(xp.cosh(d)),
    }

    def loss(thetas, X, Y, lam):
        z = X @ thetas[0][:, 1:].T + thetas[0][:, 0]
        for theta in thetas[1:]:
            z = units[objective.hidden](z) @ theta[:, 1:].T + theta[:, 0]
        z, Y = widen(z), widen(Y)
        if objective.loss == "cross-entropy":
            costs = entropies[objective.output](z, Y)
        else:
            costs = distances[objective.loss](units[objective.output](z) - Y)
        J = costs.mean() if objective.reduction == "mean-all" else costs.sum()
        J = J / len(X) if objective.reduction == "mean" else J
        if objective.penalty == "0":
            return J
        squares = sum((widen(t[:, 1 - objective.penalize_bias :]) ** 2).sum() for t in thetas)
        return J + formulas.PENALTIES[objective.penalty](lam, len(X)) * squares

    return loss
