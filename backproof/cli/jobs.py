"""What a worker does for `check` and `replay`. Only workers import this."""

import inspect
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from backproof import checking, counterexamples
from backproof.adapters.binding import Binding
from backproof.code_loading import load, split_target
from backproof.code_loading.folders import has_entry_point, is_entry_point
from backproof.conventions.errors import NothingFoundError, SeveralFoundError
from backproof.report import Report
from derivations.errors import InputError
from numeric.rounding import precision_of

_WORST_FIRST = ("fail", "error", "undecided", "warn", "pass")


class _NoImplementation(InputError):
    """The file is readable, and nothing in it looks like a network."""


def check(
    target: str,
    command: bool,
    convention: str | None,
    dtype: str | None,
    fields: dict[str, Any],
    seed: int,
) -> dict[str, Any]:
    try:
        with _bound(target, command, convention, dtype, fields) as binding:
            return _reply(checking.run(binding, target, fields, seed))
    except _NoImplementation as error:
        return {"empty": str(error)}
    except SeveralFoundError as error:
        if not error.separable or split_target(target)[1]:
            raise
        names = error.names
    reports = {}
    for name in names:
        with _bound(f"{target}:{name}", command, convention, dtype, fields) as binding:
            reports[name] = checking.run(binding, target, fields, seed)
    shown = min(reports, key=lambda name: _WORST_FIRST.index(reports[name].verdict))
    listed = ", ".join(f"{name} ({report.verdict})" for name, report in reports.items())
    note = f"Checked {listed}. This report is on {shown}; FILE:NAME gives another's."
    return _reply(replace(reports[shown], notes=(note, *reports[shown].notes)))


def replay(
    target: str, command: bool, convention: str | None, dtype: str | None, file: str
) -> dict[str, Any]:
    example = counterexamples.read(Path(file))
    with _bound(target, command, convention, dtype, asdict(example.objective)) as binding:
        # Code that takes no lambda, say, would otherwise be blamed for a penalty it never had.
        if not binding.subject.space.holds(example.case):
            limits = " ".join(binding.notes)
            raise InputError(f"The code cannot be given the saved {example.case}. {limits}".strip())
        return _reply(checking.run_case(binding, target, example.case, example.objective))


def _reply(report: Report) -> dict[str, Any]:
    return {"result": report.to_dict(), "text": str(report)}


@contextmanager
def _bound(
    target: str, command: bool, convention: str | None, dtype: str | None, fields: dict[str, Any]
) -> Iterator[Binding]:
    place, name = split_target(target)
    if command:
        from backproof.adapters.protocol import bind_command

        with bind_command(target, None if dtype is None else precision_of(dtype)) as binding:
            yield binding
    elif place.lower().endswith(".m") and os.path.isfile(place):
        from backproof.adapters.octave import octave_function

        if name not in ("", Path(place).stem):
            raise InputError(f"Octave can call only the first function of {place}. Drop :{name}.")
        if not re.search(rb"\bfunction\b[^(]*=", Path(place).read_bytes()):
            raise _NoImplementation(f"{Path(place).name} has no function that returns a value.")
        with octave_function(place) as function:
            promising = is_entry_point(function.__name__, inspect.signature(function).parameters)
            try:
                binding = checking.bind(function, convention, dtype, fields)
            except InputError as error:
                raise (error if promising else _NoImplementation(str(error))) from None
            yield binding
    else:
        loaded = load(target)
        try:
            binding = checking.bind(loaded.value, convention, dtype, fields)
        except SeveralFoundError:
            raise
        except InputError as error:
            searched = not name and os.path.isfile(place) and isinstance(error, NothingFoundError)
            helper = searched and not has_entry_point(Path(place))
            reason = " ".join((str(error), *loaded.notes))
            raise (_NoImplementation if helper else InputError)(reason) from None
        yield replace(binding, notes=(*binding.notes, *loaded.notes))
