"""Makes a Binding of foreign code: native code as it is, and the rest as discovery reads it."""

import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from backproof.adapters.binding import Binding
from backproof.adapters.calling import name_of
from backproof.adapters.frameworks import bind_framework
from backproof.adapters.native import native_subject
from backproof.conventions import arrays
from backproof.conventions.closeness import Evaluate, Sizes
from backproof.conventions.discovery import Code, Found, Search
from backproof.conventions.errors import NothingFoundError, SeveralFoundError
from backproof.conventions.limits import (
    find_space,
    fits_one_output_only,
    needs_every_class,
    runs,
    speaks_of_several_outputs,
    trial_sizes,
)
from backproof.conventions.presets import PRESETS, Request, read_request
from backproof.conventions.record import Convention, open_choices
from backproof.conventions.scripts import STEP, Reading
from backproof.conventions.signatures import (
    Function,
    global_lambdas,
    hinted,
    is_required,
    names_used,
    parameters,
)
from derivations.errors import InputError
from numeric.case import Case
from numeric.objective import Objective
from numeric.rounding import Precision
from proofs_check.conformance.subject import Answer, Subject
from proofs_check.strategies.networks import Space


def bind_code(
    f: Any, convention: Any, precision: Precision | None, fields: Mapping[str, Any]
) -> Binding:
    request = read_request(convention)
    if not isinstance(convention, Convention) and (bound := bind_framework(f, precision, fields)):
        return bound
    code = _code(f)
    native = dict(request.conventions).get("native")
    with _random_state_kept():
        search = Search(code, request, precision, fields)
        if native and (bound := _find_native(search, native)):
            return bound
        if found := search.find():
            return _binding(found, fields, precision)
    if native and not code.named and (bound := _find_model(f, code, precision, fields)):
        return bound
    if native and code.named and len(search.functions) == 1:
        function = next(iter(search.functions.values()))
        if request.stated or not search.errors or _takes_four(function):
            return _native(name_of(function), function, precision)
    raise NothingFoundError(_nothing_found(request, search))


def _find_model(
    f: Any, code: Code, precision: Precision | None, fields: Mapping[str, Any]
) -> Binding | None:
    """A framework's model among the file's classes, which may also hold layers of it."""
    scope = f if isinstance(f, Mapping) else vars(f)
    bound: dict[str, Binding] = {}
    errors: dict[str, InputError] = {}
    for name, cls in code.objects().items():
        # An instance has the sizes and the precision that the file gives it.
        instances = (item for item in list(scope.items()) if type(item[1]) is cls)
        chosen, value = next(instances, (name, cls))
        try:
            if binding := bind_framework(value, precision, fields):
                bound[chosen] = replace(binding, notes=(f"Read from {chosen}.", *binding.notes))
        except InputError as error:
            errors[chosen] = error
    if len(bound) > 1:
        raise SeveralFoundError(list(bound), separable=True)
    if bound:
        (binding,) = bound.values()
        others = [f"Not checked on their own: {', '.join(errors)}."] * bool(errors)
        return replace(binding, notes=(*binding.notes, *others))
    if errors:
        raise InputError("{}: {}".format(*errors.popitem()))
    return None


@contextmanager
def _random_state_kept() -> Iterator[None]:
    """Constructors draw their first weights from NumPy's global generator."""
    state = np.random.get_state()
    try:
        yield
    finally:
        np.random.set_state(state)


def _code(f: Any) -> Code:
    if isinstance(f, ModuleType | SimpleNamespace | Mapping):
        scope = f if isinstance(f, Mapping) else vars(f)
        defined = {n: v for n, v in scope.items() if inspect.isclass(v) or inspect.isroutine(v)}
        if isinstance(f, ModuleType):
            defined = {n: v for n, v in defined.items() if _is_defined_in(v, f)}
        # Of two names for one function, the first is its own.
        first = {id(value): name for name, value in reversed(defined.items())}
        return Code({n: v for n, v in defined.items() if first[id(v)] == n}, named=False)
    listed = list(f) if isinstance(f, tuple | list) else [f]
    if not listed or not all(callable(item) or hasattr(item, "__dict__") for item in listed):
        raise InputError(
            "f must be a function, a tuple of functions, a class, an instance or a module, not "
            f"{type(f).__name__}."
        )
    members: dict[str, Any] = {}
    for index, item in enumerate(listed):
        name = getattr(item, "__name__", "f" if callable(item) else "model")
        name = name if name.isidentifier() else "f"
        members[f"{name}{index + 1}" if name in members else name] = item
    return Code(members, named=True)


def _is_defined_in(value: Any, module: ModuleType) -> bool:
    return getattr(value, "__module__", None) in (module.__name__, "__main__", None)


def _takes_four(function: Function) -> bool:
    listed = parameters(function)
    spread = any(p.kind == p.VAR_POSITIONAL for p in listed)
    return sum(map(is_required, listed)) <= 4 and (spread or len(listed) >= 4)


def _find_native(search: Search, convention: Convention) -> Binding | None:
    wanted = set(search.wanted)
    if search.code.named and len(search.code.members) > 1:
        return None
    working: dict[str, tuple[Function, Sizes]] = {}
    for name, function in search.functions.items():
        if _takes_four(function) and wanted <= {name}:
            framed = bind_framework(function, search.precision, search.fields)
            evaluate = (framed or _native(name, function, search.precision)).subject.evaluate
            options = trial_sizes(convention, [function])
            if sizes := next((s for s in options if runs(evaluate, s)), None):
                working[name] = function, sizes
    used = {n for name, (f, _) in working.items() for n in names_used(f) - {name}}
    names = [name for name in working if name not in used] or list(working)
    if len(names) > 1:
        raise SeveralFoundError(names, separable=True)
    if not names:
        return None
    function, sizes = working[names[0]]
    if not search.code.named and (
        bound := bind_framework(function, search.precision, search.fields)
    ):
        return bound
    binding = _native(name_of(function), function, search.precision)
    space, notes = find_space(binding.subject.evaluate, sizes, convention, Space(), shallow=True)
    if not search.code.named:
        notes.insert(0, f"Read as native: {names[0]}(thetas, X, Y, lam).")
    return replace(binding, subject=replace(binding.subject, space=space), notes=tuple(notes))


def _native(name: str, function: Function, precision: Precision | None) -> Binding:
    call = f"print({name if name.isidentifier() else 'f'}(thetas, X, Y, lam))"
    return Binding(native_subject(function, precision), call=call)


def _nothing_found(request: Request, search: Search) -> str:
    if absent := search.absent():
        return absent
    names = [*dict.fromkeys(name for name, _ in request.conventions if name)]
    families = f" in the style of {', '.join(names)}" if names else " in this convention"
    return (
        f"Found no loss or gradient{families}.{search.why()} Name the code, as in FILE:NAME, "
        "or describe its layout with --as or backproof.Convention. For one activation or loss, use "
        "check-function."
    )


def _binding(found: Found, fields: Mapping[str, Any], precision: Precision | None) -> Binding:
    match, reading = found.match, found.reading
    layout = reading.calls[0].layout
    objectives = _objectives(found)
    lam, evaluate, penalty_notes = _penalty(found, [replace(o, **fields) for o in objectives])
    if lam == 0 and not any(source.takes_lambda for source in reading.sources):
        objectives = tuple(replace(objective, penalty="0") for objective in objectives)

    classes = layout.labels != "one-hot" and match.sizes[-1] > 1
    softmax = all(replace(o, **fields).softmax for o in objectives)
    space = Space(lam=lam, one_hot=classes, min_outputs=2 if classes or softmax else 1)
    limits = match.convention
    if match.host.sizes or (layout.labels != "one-hot" and not classes):
        limits = replace(limits, sizes=match.host.sizes, outputs=match.sizes[-1])
    # The working source alone, so that a part that always raises is an error and not a limit.
    working = [t.source for t in match.trials]
    loss, gradient = (s if s in working else None for s in (reading.loss, reading.gradient))
    sound = Reading(loss, gradient)
    afresh = partial(sound.evaluate, fresh=True)
    space, limit_notes = find_space(afresh, match.sizes, limits, space, shallow=False)
    if classes and needs_every_class(afresh, match.sizes):
        space = replace(space, every_class=True)
        limit_notes.append(
            "Batches that lack a class are not checked: the code needs every class among the "
            "labels, and fails or misreads them otherwise."
        )
    if _is_binary(found, space, evaluate, [replace(o, **fields) for o in objectives]):
        space = replace(space, outputs=1)
        limit_notes.append(
            "Only K = 1 is checked, as is usual in this style. With several outputs the numbers "
            "are off: if you need them, give --as outputs=3 to see why."
        )

    def keys(depth: int) -> tuple[str, ...]:
        return reading.calls[0].setup(depth).keys

    def entry_name(case: Case, layer: int, entry: tuple[int, int]) -> str:
        name = arrays.entry_name(layout, keys(len(case.thetas)), case.sizes, layer, *entry)
        return ("d" if re.fullmatch(r"\w+\d\[[\d, ]+\]", name) else "d ") + name

    notes = [*_choices(found), *limit_notes, *penalty_notes]
    if found.others:
        notes.append(f"Not checked: {', '.join(found.others)}. Name one with loss= or gradient=.")
    matrices = keys(max(space.depths))[:: 1 + (layout.bias == "apart")]
    return Binding(
        Subject(evaluate, space, precision),
        tuple(dict.fromkeys(objectives)),
        tuple(notes),
        lambda case: reading.script(len(case.thetas)),
        matrices.__getitem__,
        entry_name,
        reading.objects.clear,
    )


def _is_binary(found: Found, space: Space, evaluate: Evaluate, goals: list[Objective]) -> bool:
    """Whether it is written for one output, though broadcasting lets it run with more."""
    return (
        found.match.family == "deeplearning-ai"
        and not (space.sizes or space.outputs or space.min_outputs > 1)
        and not speaks_of_several_outputs(found.match.host.functions.values())
        and fits_one_output_only(evaluate, space, goals)
    )


def _objectives(found: Found) -> tuple[Objective, ...]:
    """The family's, and Nielsen's first, quadratic cost for a class that spells it out.

    Its gradient is also that of a cross-entropy with the output's slope applied twice, so the
    numbers alone cannot allow it.
    """
    objectives = found.match.convention.objectives
    if found.match.family != "nielsen":
        return objectives
    net = found.match.host.origin
    words = [
        *dir(net),
        *(type(v).__name__ + getattr(v, "__name__", "") for v in vars(net).values()),
    ]
    text = " ".join([*words, type(net).__doc__ or ""]).lower()
    logs = any("log" in names_used(method) for method in found.match.host.functions.values())
    if re.search("cost_derivative|quadratic", text) and "entropy" not in text and not logs:
        return (*objectives, Objective(loss="squared"))
    return objectives


def _penalty(found: Found, goals: list[Objective]) -> tuple[float | None, Evaluate, list[str]]:
    """The only lambda that the code can be given, if there is one, and how to evaluate it."""
    reading = found.reading
    takes = [source.takes_lambda for source in reading.sources]
    if not any(takes):
        for call in reading.calls:
            for name, value in global_lambdas(call.function).items():
                note = f"Lambda is the global {name}, so only lam = {value:g} is checked."
                return value, reading.evaluate, [note]
        return 0.0, reading.evaluate, []
    if all(takes):
        return None, reading.evaluate, []
    if takes[0]:
        others = found.match.host.functions.items()
        if not any(
            re.search("update|step", name) and hinted(p.name) == "lam"
            for name, function in others
            for p in parameters(function)
        ):
            return None, reading.evaluate, ["The loss takes a lambda, and the gradient does not."]
    elif len({(goal.penalty, goal.penalize_bias) for goal in goals}) == 1:

        def completed(case: Case) -> Answer:
            answer = reading.evaluate(case)
            squares = sum((t[:, 1 - goals[0].penalize_bias :] ** 2).sum() for t in case.thetas)
            penalty = goals[0].penalty_factor(case.lam, case.m) * squares
            return replace(answer, loss=float((answer.loss or 0.0) + penalty))

        return None, completed, ["The loss takes no lambda, so the right penalty is added to it."]
    part = "gradient" if takes[0] else "loss"
    return 0.0, reading.evaluate, [f"The {part} takes no lambda, so only lam = 0 is checked."]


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
        yield f"That layout is the nearest one, --as {flag}. If yours is another, state it."
