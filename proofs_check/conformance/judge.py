"""Judges one answer at one point against the rounding bound. There is no search here."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from numeric.case import Array, Case
from numeric.objective import Objective
from numeric.rounding import FLOAT64, Allowance, Precision, Reference, reference
from proofs_check.conformance.records import Mismatch
from proofs_check.conformance.subject import Answer


@dataclass(frozen=True)
class Standard:
    """What answers are held to: an objective, or a variant of it, at one precision."""

    objective: Objective
    precision: Precision
    patch: str = ""  # generated formulas that replace some of the objective's

    def reference(self, case: Case, allowance: Allowance = Allowance.TEXTBOOK) -> Reference:
        return reference(case, self.objective, self.precision, allowance, patch=self.patch)


@dataclass(frozen=True)
class Part:
    """The loss (layer None) or one layer's gradient, beside its right value."""

    layer: int | None
    got: Array
    right: Array
    bound: Array
    scale: Array  # the summed magnitudes behind each right value

    @property
    def excess(self) -> Array:
        """The error beyond the bound, as a share of the scale: positive where an entry is off."""
        with np.errstate(all="ignore"):
            error = abs(self.got - self.right)
            beyond = (error - self.bound) / (self.scale + error)
        beyond = np.where(np.isfinite(self.got), np.nan_to_num(beyond, neginf=-1), 1.0)
        return np.where(np.isfinite(self.right), beyond, 0.0)

    def mismatch(self, badness: Array) -> Mismatch:
        index = np.unravel_index(np.argmax(badness), badness.shape)
        entry = None if self.layer is None else (int(index[0]), int(index[1]))
        numbers = (float(array[index]) for array in (self.got, self.right, self.bound))
        return Mismatch(self.layer, entry, *numbers)


@dataclass(frozen=True)
class Judgement:
    case: Case
    answer: Answer
    reference: Reference
    parts: tuple[Part, ...]
    kind: Literal["wrong", "unstable"] | None
    mismatches: tuple[Mismatch, ...]
    excess: float  # how gross the worst mismatch is, from 0 to 1


def parts(answer: Answer, right: Reference) -> Iterator[Part]:
    """The parts that the answer offers, with room for the reference's own rounding too."""
    own_share = FLOAT64.u / right.loss.context.u
    got = (answer.loss, *(answer.grads or [None] * len(right.grads)))
    for index, (value, tracked, scale) in enumerate(
        zip(got, right.parts, right.scales, strict=True)
    ):
        if value is None:
            continue
        own = tracked.error * own_share
        if right.kink:  # most of that error is the jump in slope, which needs no second helping
            own = np.minimum(own, np.sqrt(FLOAT64.u) * (scale + tracked.error))
        bound = tracked.error + own + (answer.slack[index - 1] if index and answer.slack else 0)
        yield Part(index - 1 if index else None, np.asarray(value), tracked.value, bound, scale)


def judge(case: Case, answer: Answer, standard: Standard) -> Judgement:
    right = standard.reference(case)
    compared = tuple(parts(answer, right))
    excesses = [part.excess for part in compared]
    kind: Literal["wrong", "unstable"] | None = "wrong"
    if not any((excess > 0).any() for excess in excesses):
        return Judgement(case, answer, right, compared, None, (), 0.0)
    if right.overflow:
        kind = "unstable"
    elif right.saturated:
        loose = list(parts(answer, standard.reference(case, Allowance.SATURATED)))
        unexplained = [np.where(np.isfinite(part.got), part.excess, 0.0) for part in loose]
        if any((excess > 0).any() for excess in unexplained):
            excesses = unexplained
        else:
            kind = "unstable"
    off = zip(compared, excesses, strict=True)
    mismatches = tuple(part.mismatch(excess) for part, excess in off if (excess > 0).any())
    worst = max(float(excess.max()) for excess in excesses)
    return Judgement(case, answer, right, compared, kind, mismatches, worst)


def lost_tails(judgement: Judgement, standard: Standard) -> tuple[Mismatch, ...]:
    """Entries within the bound that have lost over half their digits, where stable forms do not."""
    edge = np.sqrt(standard.precision.u)
    with np.errstate(invalid="ignore"):
        suspect = any((abs(p.got - p.right) > edge * abs(p.right)).any() for p in judgement.parts)
        if judgement.kind or not judgement.reference.saturated or not suspect:
            return ()
        found = []
        for part in parts(judgement.answer, standard.reference(judgement.case, Allowance.STABLE)):
            error = abs(part.got - part.right)
            lost = (error > edge * abs(part.right)) & (error > 4 * part.bound)
            if lost.any():
                found.append(part.mismatch(np.where(lost, part.excess, 0.0)))
    return tuple(found)


@dataclass
class Power:
    """How sharp the bounds were, at their best, for the loss and for each layer."""

    # Keyed by layer, with None for the loss.
    finest: dict[int | None, float]  # the bound over the value
    narrowest: dict[int | None, float]  # the bound over the summed magnitudes

    # A bound wider than this share of the summed magnitudes would let a doubled value pass.
    TOO_WIDE = 0.5

    @classmethod
    def of(cls, judgements: list[Judgement]) -> "Power":
        power = cls({}, {})
        for judgement in judgements:
            for part in judgement.parts:
                # With no magnitude behind it, an entry is a plain 0 and has no relative error.
                telling = np.isfinite(part.right) & (
                    (part.scale > part.bound) | (part.bound > 1e-30)
                )
                telling &= part.scale > 0
                if not telling.any():
                    continue
                bound = part.bound[telling]
                for best, size in ((power.finest, part.right), (power.narrowest, part.scale)):
                    with np.errstate(all="ignore"):
                        ratio = float(np.min(bound / abs(size[telling])))
                    best[part.layer] = min(best.get(part.layer, np.inf), ratio)
        return power

    @property
    def sensitivity(self) -> float | None:
        """A relative fault this large in the loss, or in the whole gradient, must show."""
        layers = [ratio for layer, ratio in self.finest.items() if layer is not None]
        ratios = [min(layers)] if layers else []
        ratios += [self.finest[None]] if None in self.finest else []
        # Twice, since the code's own rounding may hide as much again.
        return 2 * max(ratios) if ratios and np.isfinite(max(ratios)) else None

    def doubt(self, precision: Precision) -> str | None:
        """Why nothing can be said, if so."""
        gradient = [width for layer, width in self.narrowest.items() if layer is not None]
        widths = {"loss": self.narrowest.get(None, 0.0), "gradient": min(gradient, default=0.0)}
        blind = [name for name, width in widths.items() if width > self.TOO_WIDE]
        if not blind:
            return None
        return (
            f"In {precision.name}, rounding alone could change the {' and the '.join(blind)} by "
            "half or more, so right cannot be told from wrong. Use fewer samples, smaller "
            "layers or a wider type."
        )
