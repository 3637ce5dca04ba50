"""Makes a Binding of foreign code, by the first route that finds an implementation in it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from backproof.adapters.binding import Binding
from backproof.adapters.calling import name_of
from backproof.adapters.frameworks import bind_framework
from backproof.conventions import arrays, failures
from backproof.conventions.coverage import coverage
from backproof.conventions.direct import bind_native, find_model, find_native, takes_four, unchecked
from backproof.conventions.discovery import Found, discover
from backproof.conventions.errors import NothingFoundError
from backproof.conventions.matches import Search
from backproof.conventions.members import code_of
from backproof.conventions.presets import PRESETS, Request, read_request
from backproof.conventions.record import BINARY, Convention, open_choices
from backproof.conventions.scripts import STEP
from numeric.case import Case
from numeric.rounding import Precision
from proofs_check.conformance.subject import Subject


def bind_code(
    f: Any, convention: Any, precision: Precision | None, fields: Mapping[str, Any]
) -> Binding:
    request = read_request(convention)
    if not isinstance(convention, Convention) and (bound := bind_framework(f, precision, fields)):
        return bound
    code = code_of(f)
    native = dict(request.conventions).get("native")
    with _random_state_kept():
        search = Search(code, request, precision, fields)
        if native and (bound := find_native(search, native)):
            return bound
        if found := discover(search):
            return _binding(found, fields, precision)
    if native and not code.named and (bound := find_model(f, code, precision, fields)):
        return bound
    if native and code.named and len(search.functions) == 1:
        function = next(iter(search.functions.values()))
        if request.stated or not search.errors or takes_four(function):
            return bind_native(name_of(function), function, precision)
    raise NothingFoundError(_nothing_found(request, search))


@contextmanager
def _random_state_kept() -> Iterator[None]:
    """Constructors draw their first weights from NumPy's global generator."""
    state = np.random.get_state()
    try:
        yield
    finally:
        np.random.set_state(state)


def _nothing_found(request: Request, search: Search) -> str:
    if cause := failures.certain_cause(search.errors):
        return cause
    name = request.conventions[0][0]
    where = f" as {name or 'the given convention'}" * request.stated
    return (
        f"Found no loss or gradient that runs{where}.{failures.likeliest(search.errors)} Name the "
        "code, as in FILE:NAME, or describe its layout with --as or backproof.Convention. For one "
        "activation or loss, use check-function."
    )


def _binding(found: Found, fields: Mapping[str, Any], precision: Precision | None) -> Binding:
    reading, layout = found.reading, found.match.layout
    covered = coverage(found, fields)

    def keys(depth: int) -> tuple[str, ...]:
        return reading.calls[0].setup(depth).keys

    def entry_name(case: Case, layer: int, entry: tuple[int, int]) -> str:
        name = arrays.entry_name(layout, keys(len(case.thetas)), case.sizes, layer, *entry)
        return ("d" if re.fullmatch(r"\w+\d\[[\d, ]+\]", name) else "d ") + name

    notes = [*_choices(found), *covered.notes]
    if found.others:
        notes.append(f"Not checked: {', '.join(found.others)}. Name one with loss= or gradient=.")
    notes += unchecked(found.other_classes)
    matrices = keys(max(covered.space.depths))[:: 1 + (layout.bias == "apart")]
    return Binding(
        Subject(covered.evaluate, covered.space, precision),
        covered.objectives,
        tuple(notes),
        lambda case: reading.script(len(case.thetas)),
        matrices.__getitem__,
        entry_name,
        reading.objects.clear,
        covered.cautions,
    )


def _choices(found: Found) -> Iterator[str]:
    match, reading = found.match, found.reading
    layout = reading.calls[0].layout
    parts = []
    if match.convention.style == "stages":
        parts.append(f"the forward pass {match.host.name}")
    for made in reading.calls:
        given = [s for s in reading.sources if s.call.source == made.source]
        what = " and ".join("loss" if source.is_loss else "gradient" for source in given)
        owner = f"{match.host.name}." * (match.convention.style == "object")
        step = "the update step " * any(source.part == STEP for source in given)
        parts.append(f"the {what} from {step}{owner}{made.name}")
    yield f"Read as {match.family or 'the given convention'}: {', '.join(parts)}."
    described = str(layout)
    if match.convention.style == "object":
        described = "weights" + described.partition(",")[2]
    yield f"Layout: {described}."
    free = [name for name in ("order", "labels") if name in open_choices(match.convention)]
    if match.family in PRESETS and free and not all(t.fit.convincing for t in match.best):
        flag = ",".join([match.family, *(f"{name}={getattr(layout, name)}" for name in free)])
        flag = flag.replace(BINARY, "from-0,outputs=1")
        yield f"That layout is the nearest one, --as {flag}. If yours is another, state it."
