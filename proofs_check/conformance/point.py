"""The verdict on one answer at one point of any size, without Hypothesis."""

from dataclasses import replace

import numpy as np

from numeric.case import Case
from numeric.rounding.precision import BFLOAT16
from proofs_check.conformance import findings, variants
from proofs_check.conformance.judge import Part, Power, Standard, judge, lost_tails
from proofs_check.conformance.records import Outcome
from proofs_check.conformance.subject import Answer
from proofs_check.diagnosis.faults import numbered
from proofs_check.diagnosis.location import at_point


def judge_point(case: Case, answer: Answer, standard: Standard) -> Outcome:
    judgement = judge(case, answer, standard)
    power = Power.of([judgement])
    outcome = Outcome((), standard.objective, standard.precision.name, 1, power.sensitivity)
    outcome = replace(outcome, absent=answer.absent)
    if answer.changed:
        outcome = replace(outcome, findings=(findings.side_effect(judgement),))

    if judgement.kind == "unstable":
        found = [findings.unstable(judgement)]
    elif judgement.kind is None:
        tails = lost_tails(judgement, standard)
        found = [findings.imprecise(judgement, tails)] if tails else []
    elif variant := variants.explain([judgement], standard):
        found = findings.approximate(variant, judgement)
        power = Power.of([judge(case, answer, variant.standard)])
        outcome = replace(outcome, sensitivity=power.sensitivity)
    elif findings.affordable(judgement) and not findings.confirmed(judgement, standard):
        return replace(outcome, undecided=findings.UNCONFIRMED)
    else:
        wrong = findings.wrong(judgement, at_point(judgement))
        # At a large point anything fits a 16-bit bound, so the error itself must be small.
        small = all(_is_close(part) for part in judgement.parts if part.excess.any())
        hint = (findings.MAYBE_COARSE,) * bool(
            small and variants.fits_16_bits([judgement], standard)
        )
        return replace(outcome, findings=(wrong, *outcome.findings), notes=(*outcome.notes, *hint))

    defined = all(np.isfinite(part.right).all() for part in judgement.parts)
    doubt = power.doubt(standard.precision) if defined else findings.UNDEFINED
    # Near an optimum the terms cancel, and what is left may be no larger than their rounding.
    faint = power.blind | {
        n for n, ratio in power.finest.items() if power.TOO_WIDE < ratio < np.inf
    }
    names = " and ".join(numbered(n) for n in range(len(case.thetas)) if n in faint)
    if names and not doubt:
        note = f"The gradient of {names} could be off by half and still be within its bound."
        outcome = replace(outcome, notes=(*outcome.notes, note))
    return replace(outcome, findings=(*outcome.findings, *found), undecided=doubt)


def _is_close(part: Part) -> bool:
    with np.errstate(all="ignore"):
        return bool(abs(part.got - part.right).max() <= np.sqrt(BFLOAT16.u) * abs(part.right).max())
