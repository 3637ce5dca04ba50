"""For code that has failed: another reading under which a whole check finds it right."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

from backproof.adapters.binding import Binding
from backproof.conventions.objectives import may_fit_one_output, other_objective
from proofs_check.conformance.records import Finding, Outcome

Examine = Callable[..., Outcome]  # takes a subject, an objective, and findings to add to a pass

_ONE_OUTPUT = "The numbers fit with one output. If no more are meant, give --as outputs=1."


def reconsidered(
    outcome: Outcome, binding: Binding, stated: Mapping[str, Any], examine: Examine
) -> Outcome:
    """`stated` are the fields of the objective that the user has set."""
    objective, subject = outcome.objective, binding.subject
    assert objective
    if other := other_objective(binding, objective):
        changes = {k: v for k, v in asdict(other).items() if v != getattr(objective, k)}
        flags = " ".join(f"--{name} {value}" for name, value in changes.items())
        again = examine(subject, other, _both_readings(outcome, flags, changes))
        if not _is_right(again):
            return outcome
        if "loss" in again.absent and not (binding.objectives_stated or stated.keys() & changes):
            return again
        note = f"The numbers fit another objective. If that one is meant, give {flags}."
        return replace(outcome, notes=(note, *outcome.notes))
    if may_fit_one_output(binding, objective):
        narrow = replace(subject, space=replace(subject.space, outputs=1))
        if _is_right(examine(narrow, objective)):
            return replace(outcome, notes=(_ONE_OUTPUT, *outcome.notes))
    return outcome


def _is_right(outcome: Outcome) -> bool:
    """Whether its numbers are, in a check that could have failed."""
    findings = tuple(finding for finding in outcome.findings if finding.kind != "side-effect")
    return replace(outcome, findings=findings).verdict in ("pass", "warn")


def _both_readings(first: Outcome, flags: str, changes: Mapping[str, Any]) -> Finding:
    """A gradient with no loss beside it may be right for one objective or wrong for another."""
    usual = " ".join(f"--{name} {getattr(first.objective, name)}" for name in changes)
    faults = ", ".join(finding.code for finding in first.findings if finding.kind == "wrong")
    message = (
        f"The gradient is right for {flags}. For {usual}, which is usual in this style, it is "
        f"wrong ({faults}). The code has no loss to tell which is meant, so give one of the two."
    )
    return Finding("approximate", "other-objective", message)
