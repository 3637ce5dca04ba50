"""What a worker does for `check` and `replay`. Only workers import this."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from backproof import checking, counterexamples
from backproof.adapters.binding import Binding
from backproof.loading import load, split_target
from backproof.report import Report
from derivations.errors import InputError
from numeric.rounding import precision_of


class _NoImplementation(InputError):
    """The file is readable and complete, and nothing in it looks like a network."""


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


def replay(
    target: str, command: bool, convention: str | None, dtype: str | None, file: str
) -> dict[str, Any]:
    example = counterexamples.read(Path(file))
    with _bound(target, command, convention, dtype, asdict(example.objective)) as binding:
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
            yield _bind(function, convention, dtype, fields)
    else:
        loaded = load(target)
        try:
            binding = _bind(loaded.value, convention, dtype, fields)
        except InputError as error:
            # A definition that could not be made may have been the implementation.
            kind = type(error) if loaded.whole else InputError
            raise kind(" ".join((str(error), *loaded.notes))) from None
        yield replace(binding, notes=(*binding.notes, *loaded.notes))


def _bind(code: Any, convention: str | None, dtype: str | None, fields: dict[str, Any]) -> Binding:
    try:
        return checking.bind(code, convention, dtype, fields)
    except InputError as error:
        if type(error).__name__ == "NOTHING":
            raise _NoImplementation(str(error)) from None
        raise InputError(str(error)) from None
