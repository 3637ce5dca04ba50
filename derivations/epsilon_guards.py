"""Known ways of guarding a cross-entropy with a small epsilon, as formula text."""

import sympy as sp

from derivations import backprop, losses
from derivations.codegen.printer import function
from derivations.guard import Guard
from derivations.network import L
from derivations.stable import Sigmoid
from derivations.symbols import h, y, z

eps = sp.Symbol("eps", positive=True)


def _clipped(x: sp.Expr) -> sp.Expr:
    return sp.Piecewise((eps, x < eps), (1 - eps, x > 1 - eps), (x, True))


def _guarded_costs(softmax: bool) -> list[tuple[str, str, sp.Expr]]:
    cost = (losses.SOFTMAX_LOSSES if softmax else losses.LOSSES)["cross-entropy"]
    logs = sorted(cost.atoms(sp.log), key=sp.count_ops)

    def inside(chosen: list[sp.Expr], guard: sp.Lambda) -> sp.Expr:
        return cost.xreplace({log: sp.log(guard(log.args[0])) for log in chosen})

    plus = sp.Lambda(z, z + eps)
    floor = sp.Lambda(z, sp.Piecewise((eps, z < eps), (z, True)))
    costs = [
        ("epsilon-in-log", "{eps} is added inside the logarithm", inside(logs, plus)),
        ("clipped-output", "outputs are clipped {eps} short of 0 and 1", cost.subs(h, _clipped(h))),
        ("clipped-output", "the logarithm's argument is kept above {eps}", inside(logs, floor)),
    ]
    if len(logs) > 1:
        costs += [
            ("epsilon-in-log", f"{{eps}} is added inside {log}", inside([log], plus))
            for log in logs
        ]
    return costs


def _head(softmax: bool, distance: sp.Expr, slope: sp.Expr) -> tuple[str, str]:
    """The text of the cost, and of the delta that has `slope` for the cost's derivative in h."""
    if not softmax:
        at = {h: Sigmoid(z)}
        delta = slope.xreplace(at) * Sigmoid(z) * Sigmoid(-z)
        return function("cost", [z, y], distance.xreplace(at)), function("delta", [z, y], delta)
    return function("cost", [z, h, L, y], distance), (
        function("pull", [z, h, L, y], -h * slope)
        + function("delta", [z, h, L, backprop.P, y], h * (backprop.P + slope))
    )


def loss_guards(softmax: bool) -> tuple[Guard, ...]:
    return tuple(
        Guard(code, f"in the loss, {text}", _head(softmax, cost, sp.S.Zero)[0])
        for code, text, cost in _guarded_costs(softmax)
    )


def gradient_guards(softmax: bool) -> tuple[Guard, ...]:
    """The derivatives of the guarded costs, and guards put straight into the exact derivative."""
    cost = (losses.SOFTMAX_LOSSES if softmax else losses.LOSSES)["cross-entropy"]
    exact = backprop.slope(cost, h)
    slopes = [(code, text, sp.diff(guarded, h)) for code, text, guarded in _guarded_costs(softmax)]
    slopes.append(("clipped-output", "a divisor is clipped at {eps}", exact.subs(h, _clipped(h))))
    if not softmax:
        quotient = sp.cancel(exact * h * (1 - h)) / (h * (1 - h) + eps)
        slopes.append(("epsilon-in-quotient", "{eps} is added to the divisor h(1 - h)", quotient))
    guards = [
        Guard(code, f"in the gradient, {text}", _head(softmax, cost, slope)[1])
        for code, text, slope in slopes
    ]
    arguments, output = ([z, h, L, backprop.P, y], h) if softmax else ([z, y], Sigmoid(z))
    residual = function("delta", arguments, _clipped(output) - y)
    text = "in the gradient, outputs are clipped {eps} short of 0 and 1"
    return (*guards, Guard("clipped-output", text, residual))


def output_guards(slope: bool) -> tuple[Guard, ...]:
    """Those of a cross-entropy that is handed probabilities, for its value or for its slope."""
    cost = losses.LOSSES["cross-entropy"]
    forms = _guarded_costs(softmax=False)[:2]
    if slope:
        forms = [
            *((code, text, sp.diff(guarded, h)) for code, text, guarded in forms),
            ("clipped-output", "a divisor is clipped at {eps}", cost.diff(h).subs(h, _clipped(h))),
            ("epsilon-in-quotient", "{eps} is added to h(1 - h)", (h - y) / (h * (1 - h) + eps)),
        ]
    name = "distance_slope" if slope else "distance"
    return tuple(Guard(code, text, function(name, [h, y], form)) for code, text, form in forms)
