"""Grades each number that a function returned against the rounding bounds."""

import enum
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from numeric.case import Array
from numeric.rounding import FLOAT64, Allowance, Precision, Tracked
from proofs_check.single_function.records import Batch
from proofs_check.single_function.targets import Target, evaluate

Mask = NDArray[np.bool_]


class Grade(enum.IntEnum):
    RIGHT = 0
    IMPRECISE = 1
    UNSTABLE = 2
    WRONG = 3


@dataclass(frozen=True)
class Graded:
    """One part, with a row for each input."""

    got: Array
    right: Array
    sharp: Array  # the bound that the stable formulas meet
    bound: Array  # the bound for any textbook evaluation
    grade: NDArray[np.int_]
    overflows: Mask

    @property
    def error(self) -> Array:
        return np.where(np.isfinite(self.got), abs(self.got - self.right), np.inf)

    @property
    def off(self) -> Mask:
        return self.grade >= Grade.UNSTABLE


def _bound(part: Tracked, right: Array) -> Array:
    """With room for the reference's own rounding, of which a jump in slope needs no share."""
    own = part.error * (FLOAT64.u / part.context.u)
    own = np.minimum(own, np.sqrt(FLOAT64.u) * (part.size + part.error))
    return np.asarray(np.fmin(part.error + own + abs(part.value - right), np.inf))


@np.errstate(all="ignore")
def grade(
    target: Target, batch: Batch, answers: dict[str, Array], precision: Precision
) -> dict[str, Graded]:
    stable, textbook, loose = (evaluate(target, batch, precision, a) for a in Allowance)
    u, edge = precision.u, np.sqrt(precision.u)
    blurred = evaluate(target, batch, precision, Allowance.TEXTBOOK, 2 * u * target.has_pieces)
    size = abs(batch.x).max(axis=1, keepdims=True)
    huge = size > np.sqrt(precision.largest) / 2
    overflows = textbook.overflows | huge
    # An overflow in a piece that is not in use can bring NaN, but no finite error.
    excused = textbook.overflows & (huge | (not target.has_pieces))
    excused |= size > precision.largest
    saturated = clipped = _near_limit(target, batch, edge)
    if target.family in ("activation", "outputs"):
        # Both parts, since the bound of a huge value absorbs what saturation adds to it.
        for name, part in textbook.parts.items():
            saturated = saturated | (loose.parts[name].error > part.error)
    if target.family == "activation" and "value" in answers:
        share = answers["value"] / stable.parts["value"].value
        clipped = saturated & (share > 0) & (share < 1 - edge) & (abs(answers["value"]) > 2)

    graded = {}
    for name, got in answers.items():
        right = stable.parts[name].value
        # A piece as plain as t may still be reached through a formula: t * 6 / 6.
        sharp = np.maximum(_bound(stable.parts[name], right), 4 * u * abs(right))
        # Any formula may pass through a term of order one, as relu(t + 1) - 1 does.
        bound = np.maximum(_bound(textbook.parts[name], right), sharp) + 2 * u
        if target.family in ("sigmoid", "softmax"):  # z - logsumexp(z) cancels the logit
            bound += 4 * u * size
        elif name == "slope" and "softplus" in target.operations:  # so does exp(t - softplus(t))
            bound += 2 * u * size * abs(right)
        # A textbook form may lose a tail, but a large error is not a tail.
        tail = edge * np.maximum(abs(right), 1)
        sharp = np.where(overflows & (sharp > np.maximum(abs(right), 1)), tail, sharp)
        bound = np.where(saturated | overflows, np.minimum(bound, sharp + tail), bound)
        error = np.where(np.isfinite(got), abs(got - right), np.inf)
        kink = blurred.parts[name]
        at_kink = (abs(kink.value - right) > edge) & (abs(got - kink.value) <= kink.error)

        lost = (error > edge * abs(right)) & (error > 4 * sharp)
        explained = excused | (saturated & (error <= _bound(loose.parts[name], right)))
        explained |= clipped & _is_clipping(target, name, got, right, u)
        unstable = np.where(np.isfinite(got), explained, saturated | overflows)
        grades = np.select(
            [at_kink | ~(abs(right) + sharp < precision.largest), error <= bound, unstable],
            [Grade.RIGHT, lost * Grade.IMPRECISE, Grade.UNSTABLE],
            Grade.WRONG,
        )
        bound = np.where(at_kink, np.maximum(bound, error), bound)
        graded[name] = Graded(got, right, sharp, bound, grades, overflows)
    return graded


def _near_limit(target: Target, batch: Batch, edge: float) -> Mask:
    """The rows in which a cross-entropy's probability is within `edge` of 0 or 1."""
    x = batch.x
    if target.family == "softmax":
        terms = np.exp(x - x.max(axis=1, keepdims=True))
        return np.asarray(terms.min(axis=1) < edge * terms.sum(axis=1))[:, None]
    if target.family == "sigmoid":
        return np.asarray(1 / (1 + np.exp(abs(x))) < edge)
    return np.asarray((abs(x - np.array(target.poles)) < edge).any(axis=1, keepdims=True))


def _is_clipping(target: Target, part: str, got: Array, right: Array, u: float) -> Mask:
    """A clip shrinks a number. A probability that rounds to 0 or 1 may also inflate a cost."""
    share = got / right
    if part == "value" and target.family in ("sigmoid", "softmax"):
        return np.asarray((share >= 0) & (right > np.sqrt(u)))
    return np.asarray((share >= 0) & (share <= 1))
