"""Explains answers outside the bound by a known approximation, which must reproduce all of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from derivations.guard import Guard
from numeric.generated.guards import GRADIENT_GUARDS, LOSS_GUARDS
from numeric.objective import Objective
from numeric.rounding import FLOAT32, FLOAT64
from numeric.rounding.precision import BFLOAT16, FLOAT16
from proofs_check.conformance.judge import Judgement, Standard, judge, parts

# For each activation: the code, the description and the definition of its stand-ins.
STAND_INS: dict[str, tuple[tuple[str, str, str], ...]] = {
    "gelu": (
        ("tanh-gelu", "GELU is computed by its tanh approximation", "gelu_tanh"),
        ("sigmoid-gelu", "GELU is approximated by t*sigmoid(1.702*t)", "t*sigmoid(1.702*t)"),
    ),
    "gelu_tanh": (("exact-gelu", "GELU is computed exactly, not by its tanh form", "gelu"),),
    "softplus": tuple(
        (
            "softplus-threshold",
            f"softplus(t) is taken as t above {n}",
            f"t if t > {n} else softplus(t)",
        )
        for n in (20, 10, 15, 30)
    ),
    "selu": tuple(
        (
            "rounded-constants",
            f"SELU's constants are rounded to {scale} and {alpha}",
            f"{scale}*t if t > 0 else {scale}*{alpha}*expm1(t)",
        )
        for scale, alpha in ((1.0507, 1.67326), (1.0507, 1.6733), (1.0507, 1.6732))
    ),
}
_SMALLEST_EPSILON, _LARGEST_EPSILON = 1e-18, 2e-3
_VOTERS = 100  # answers that choose between two guards which both fit


@dataclass(frozen=True)
class Variant:
    standard: Standard
    causes: tuple[tuple[str, str], ...]  # code and description

    def then(self, code: str, description: str, standard: Standard) -> "Variant":
        return Variant(standard, (*self.causes, (code, description)))


def explain(judgements: Sequence[Judgement], standard: Standard) -> Variant | None:
    """The plainest variant under which none of the answers is wrong."""
    ordered = sorted(judgements, key=lambda j: -j.excess * (j.kind == "wrong"))
    for base in _bases(standard):
        variant = _with_guard(base, ordered, loss=True)
        variant = variant and _with_guard(variant, ordered, loss=False)
        # One answer may be approximate in one part and unstable in another, in its own precision.
        alone = len(ordered) == 1 and base.standard.precision == standard.precision
        if variant and (alone or _reproduces_one(variant, ordered)):
            return variant
    return None


def _reproduces_one(variant: Variant, judgements: Sequence[Judgement]) -> bool:
    """A variant that only moves the wrong answers into its own saturation has explained nothing."""
    wrong = (j for j in judgements if j.kind == "wrong")
    return any(not judge(j.case, j.answer, variant.standard).kind for j in wrong)


def stand_in(
    judgements: Sequence[Judgement], standard: Standard, others: Sequence[Judgement] = ()
) -> Variant | None:
    """A variant that puts these answers, off only at saturation, within the bound.

    A fitted epsilon must also leave the `others` within it.
    """
    for objective, cause in _stand_ins(standard.objective):
        other = replace(standard, objective=objective)
        if not any(judge(j.case, j.answer, other).kind for j in judgements):
            return Variant(other, (cause,))
    if any(j.excess == 1 for j in judgements):  # no epsilon gives NaN or inf
        return None
    ordered = [*sorted(judgements, key=lambda j: -j.excess), *(j for j in others if not j.kind)]
    variant = _with_guard(Variant(standard, ()), ordered, loss=True, strict=True)
    return variant and _with_guard(variant, ordered, loss=False, strict=True)


def fits_16_bits(judgements: Sequence[Judgement], standard: Standard) -> bool:
    """Whether float32 answers would be right in a 16-bit type. So would a small fault."""
    wrong = sorted((j for j in judgements if j.kind == "wrong"), key=lambda j: -j.excess)
    return standard.precision == FLOAT32 and any(
        all(judge(j.case, j.answer, coarse).kind != "wrong" for j in wrong)
        for coarse in (replace(standard, precision=p) for p in (BFLOAT16, FLOAT16))
    )


def _stand_ins(objective: Objective) -> Iterator[tuple[Objective, tuple[str, str]]]:
    for name in dict.fromkeys((objective.hidden, objective.output)):
        for code, description, other in STAND_INS.get(name, ()):
            hidden, output = (
                other if u == name else u for u in (objective.hidden, objective.output)
            )
            yield replace(objective, hidden=hidden, output=output), (code, description)


def _bases(standard: Standard) -> Iterator[Variant]:
    bases = [Variant(standard, ())]
    yield bases[0]
    for objective, cause in _stand_ins(standard.objective):
        bases.append(Variant(replace(standard, objective=objective), (cause,)))
        yield bases[-1]
    objective = standard.objective
    if (objective.output, objective.loss) == ("identity", "squared"):
        description = "the squares are multiplied out into X'X and X'y, whose terms cancel"
        yield bases[0].then("expanded-squares", description, replace(standard, expanded=True))
    for base in bases if standard.precision == FLOAT64 else ():
        description = "the float64 results are only as accurate as float32"
        yield base.then("float32-accuracy", description, replace(base.standard, precision=FLOAT32))


def _first_wrong(
    judgements: Sequence[Judgement], standard: Standard, loss: bool, strict: bool
) -> Judgement | None:
    """The first answer whose loss, or else gradient, is wrong, or if `strict` even unstable."""
    for old in judgements:
        asked = (part for part in old.parts if (part.layer is None) == loss)
        if old.standard == standard and not any(part.excess.any() for part in asked):
            continue
        answer = replace(old.answer, grads=None) if loss else replace(old.answer, loss=None)
        new = judge(old.case, answer, standard)
        if new.kind == "wrong" or (strict and new.kind):
            return new
    return None


def _with_guard(
    base: Variant, judgements: Sequence[Judgement], *, loss: bool, strict: bool = False
) -> Variant | None:
    """`base` if it fits the loss (or the gradient) already, else with an epsilon that makes it."""
    wrong = _first_wrong(judgements, base.standard, loss, strict)
    if wrong is None:
        return base
    objective = base.standard.objective
    if objective.loss != "cross-entropy" or objective.output not in ("sigmoid", "softmax"):
        return None
    guards = (LOSS_GUARDS if loss else GRADIENT_GUARDS)[objective.softmax]

    def fits(guard: Guard, epsilon: float) -> bool:
        standard = _guarded(base.standard, guard, epsilon)
        return _first_wrong([wrong, *judgements], standard, loss, strict) is None

    for guard in guards:
        for epsilon in _fit(guard, wrong, base.standard, several=len(judgements) > 1):
            if not fits(guard, epsilon):
                continue
            text = guard.description
            if rival := next(
                (g for g in guards if g.code != guard.code and fits(g, epsilon)), None
            ):
                own, other = (_guarded(base.standard, g, epsilon) for g in (guard, rival))
                if _is_nearer(other, own, judgements, loss):
                    guard, rival = rival, guard
                alternative = rival.description.partition(", ")[2]
                text = f"{guard.description}, or {alternative}: the numbers fit both"
            standard = _guarded(base.standard, guard, epsilon)
            return base.then(guard.code, text.format(eps=f"{epsilon:.3g}"), standard)
    return None


def _is_nearer(
    first: Standard, second: Standard, judgements: Sequence[Judgement], loss: bool
) -> bool:
    """Whether more answers are nearer `first`. Within rounding that is a hint, and no proof."""

    def distance(j: Judgement, standard: Standard) -> float:
        compared = parts(j.answer, standard.reference(j.case))
        return sum(float(abs(p.got - p.right).sum()) for p in compared if (p.layer is None) == loss)

    with np.errstate(all="ignore"):
        gaps = [distance(j, second) - distance(j, first) for j in judgements[:_VOTERS]]
        return bool(np.nansum(np.sign(gaps)) > 0)


def _guarded(standard: Standard, guard: Guard, epsilon: float) -> Standard:
    name = f"eps{len(standard.patch)}"  # the loss and the gradient may each have their own
    source = guard.source.replace("eps", name)
    return replace(standard, patch=f"{standard.patch}\n{name} = real({epsilon!r})\n{source}")


def _fit(guard: Guard, wrong: Judgement, standard: Standard, *, several: bool) -> list[float]:
    """Round numbers near the epsilon that reproduces the worst entry."""
    worst = max(wrong.mismatches, key=lambda mismatch: abs(mismatch.got - mismatch.right))

    def above(exponent: float) -> bool:
        right = _guarded(standard, guard, 10**exponent).reference(wrong.case)
        if worst.layer is None:
            return bool(right.loss.value > worst.got)
        return bool(right.grads[worst.layer].value[worst.entry] > worst.got)

    low, high = math.log10(_SMALLEST_EPSILON), math.log10(_LARGEST_EPSILON)
    start = worst.right > worst.got
    if above(high) == start:
        return []
    while high - low > 1e-3 and (several or _usual(low) != _usual(high)):
        middle = (low + high) / 2
        low, high = (middle, high) if above(middle) == start else (low, middle)
    # Some epsilon fits any one number, so odd values need other cases to bear them out.
    odd = [float(f"{10**high:.{digits}e}") for digits in (0, 1)] if several else []
    return [value for value in dict.fromkeys(_usual(high) + odd) if value <= _LARGEST_EPSILON]


def _usual(exponent: float) -> list[float]:
    """The powers of 10 and of 2 that are nearest to 10**exponent."""
    return [10.0 ** round(exponent), 2.0 ** round(exponent * math.log2(10))]
