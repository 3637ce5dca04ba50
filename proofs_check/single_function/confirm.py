"""Confirms an accusation with Arb, from the definition alone."""

import math

import sympy as sp
from flint import arb

from derivations import expressions
from derivations.activations import ACTIVATIONS
from derivations.symbols import h, t, y
from numeric.arb_precision import working_precision
from numeric.enclosure.balls import ball_function
from proofs_check.single_function.records import Point
from proofs_check.single_function.targets import Target


def confirmed(target: Target, point: Point) -> bool:
    """Whether the true number is near `point.right`, and `point.got` is not."""
    definition, arguments = _definition(target, point)
    function = ball_function(definition, *arguments)
    for bits in (256, 8192):  # the definitions cancel, by about as many bits as the logit is large
        with working_precision(bits):
            result = function(*map(arb, arguments.values()))
            truth = result.value if point.part == "value" else result.slope
            if not truth.is_finite() or not abs(truth - point.right) <= truth.rad() + point.bound:
                continue
            if not math.isfinite(point.got) or abs(truth - point.got) > point.bound / 2:
                return True
    return False


def _definition(target: Target, point: Point) -> tuple[sp.Expr, dict[sp.Symbol, float]]:
    """The formula and its arguments, of which the first is the one that the slope is along."""
    given = point.inputs
    if target.family == "activation":
        return expressions.activation(target.text), {t: given["t"]}
    cost = expressions.distance(target.text, target.family == "softmax")
    if target.family == "outputs":
        return cost, {h: given["h"], y: given["y"]}
    if target.family == "sigmoid":
        return cost.xreplace({h: ACTIVATIONS["sigmoid"]}), {t: given["z"], y: given["y"]}
    logits = sp.symbols(f"z:{len(given['z'])}", real=True)
    total = sum(map(sp.exp, logits))
    costs = (
        cost.xreplace({h: sp.exp(logit) / total, y: sp.Rational(label)})
        for logit, label in zip(logits, given["y"], strict=True)
    )
    along = 0 if point.part == "value" else int(point.part.removeprefix("slope[")[:-1])
    arguments = dict(zip(logits, given["z"], strict=True))
    return sp.Add(*costs), {logits[along]: given["z"][along], **arguments}
