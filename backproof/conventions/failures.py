"""What the calls that discovery tried in vain tell about the code."""

import re

from backproof.conventions.record import Layout
from backproof.conventions.scripts import Call, Host, Source
from backproof.conventions.signatures import agreement, speaks_of
from backproof.conventions.sources import RETURNS_NONE
from proofs_check.conformance.subject import CandidateError

_ABSENT = re.compile(r"(Name|ModuleNotFound|Import|UnboundLocal)Error")
_UNWRITTEN = ("NotImplementedError", RETURNS_NONE)
_ASIDE = re.compile(r"deriv|prime|_back|print|report|record|log_")

Failures = list[tuple[Call, CandidateError]]


def broken(
    failures: Failures, host: Host, layout: Layout, used: set[str], part: str
) -> Source | None:
    """A function that seems meant to give the missing `part`, so that its error is reported."""
    for call, error in failures:
        alike = call.host.name == host.name and call.layout == layout
        if alike and call.name not in used and speaks_of(call.name, part):
            # Many a function with a loss's name raises only because it takes other arguments.
            plain = {"AL", "Y"} <= set(call.roles) and agreement(call.assignment) >= 2
            certain = plain or _ABSENT.match(str(error)) or str(error).startswith(_UNWRITTEN)
            if (certain or part == "gradient") and not _ASIDE.search(call.name):
                return Source(call, "out", part == "loss")
    return None


def certain_cause(failures: Failures) -> str | None:
    """Why a loss or a gradient cannot run in any layout: it lacks a name, or is not written."""
    meant = [(c, e) for c, e in failures if speaks_of(c.name, "loss", "gradient")]
    for call, error in meant:
        if isinstance(error.__cause__, NameError | ImportError):
            return f"Cannot run {call.name}. {str(error).rstrip('.')}."
    for call, error in meant:
        if str(error).startswith(_UNWRITTEN) and not _ASIDE.search(call.name):
            return f"{call.name} is unfinished. {str(error).rstrip('.')}."
    return None


def likeliest(failures: Failures, name: str | None = None) -> str:
    """A sentence, after a space, on what the likeliest call of the function `name` raised."""
    errors = [(c, e) for c, e in failures if name in (None, c.name)]
    errors = [(c, e) for c, e in errors if not str(e).startswith("Wrong layers")]
    if not errors:
        return ""
    call, error = max(
        errors,
        key=lambda pair: (
            bool(_ABSENT.match(str(pair[1]))),
            speaks_of(pair[0].name, "loss", "gradient"),
            len(pair[0].assignment),
        ),
    )
    return f" The likeliest call, {call.source}, ended thus: {str(error).rstrip('.')}."
