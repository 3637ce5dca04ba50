"""Tries the functions of a host, to see which of them give a loss or a gradient."""

import cProfile
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any

import numpy as np

from backproof.conventions.arrays import gradient_arrays, leaves
from backproof.conventions.closeness import Fit, Sizes, attempt, fit, numbers, probe, probes
from backproof.conventions.record import Layout
from backproof.conventions.scripts import STEP, Call, Host, Result, Source
from backproof.conventions.signatures import Assignment, agreement, assignments, hinted
from numeric.case import Case
from numeric.objective import Objective
from numeric.rounding import Precision
from proofs_check.conformance.subject import CandidateError

RETURNS_NONE = "It returns None."
_MOST_ORDERS = 48  # tried for one function in one layout
_AT_ANY_SIZE = re.compile(r"(Name|Attribute|Import|ModuleNotFound)Error|TypeError(?!: only)")
_NAME_SLACK = 3  # orders that agree with the names so much less than the best one are not tried


@dataclass(frozen=True)
class Trial:
    source: Source
    fit: Fit
    penalised: bool  # its answer changes with lambda
    penalty_fit: Fit  # tells lambda from the other numbers that a call takes


@dataclass
class Prober:
    """Tries calls at `sizes`, and remembers those that raised."""

    sizes: Sizes
    goals: Sequence[Objective]
    precision: Precision | None
    errors: list[tuple[Call, CandidateError]] = field(default_factory=list)
    _orders: dict[Any, list[Assignment]] = field(default_factory=dict)
    _raised: dict[Any, Sizes | None] = field(default_factory=dict)  # None for at any sizes

    def trials(self, host: Host, layout: Layout) -> Iterator[Trial]:
        """The best ways to get a loss and a gradient from each function."""
        for callee in host.functions:
            best: dict[bool, Trial] = {}
            for assignment in self._assignments(host, layout, callee):
                for trial in self._try(Call(host, layout, callee, assignment, self.precision)):
                    kind = trial.source.is_loss
                    best[kind] = max(best.get(kind, trial), trial, key=_merit)
                if best and all(t.penalty_fit.exact and t.penalised for t in best.values()):
                    break
            yield from best.values()

    def _assignments(self, host: Host, layout: Layout, callee: str) -> list[Assignment]:
        depth = len(self.sizes) - 1
        key = (host, callee, layout.packing, layout.bias == "apart", layout.samples, depth)
        if key not in self._orders:
            function = host.functions[callee]
            found = assignments(function, host.orders(layout, depth, function))
            floor = agreement(found[0]) - _NAME_SLACK if found else 0
            self._orders[key] = [a for a in found[:_MOST_ORDERS] if agreement(a) > floor]
        return self._orders[key]

    def _try(self, call: Call) -> Iterator[Trial]:
        cases = probes(self.sizes)
        # Whether a call raises does not depend on where in its arrays each number is.
        shapes = replace(call.layout, order="C", bias=call.layout.bias.replace("last", "first"))
        key = (call.host, shapes, call.source)
        if self._raised.get(key, ()) in (None, self.sizes):
            return
        try:
            first = call.run(cases[0])
        except CandidateError as error:
            self._raised[key] = None if _AT_ANY_SIZE.match(str(error)) else self.sizes
            self.errors.append((call, error))
            return
        sources = [s for s in _parts(call, first) if _read(s, first, cases[0])]
        sources = [s for s in sources if not _is_in_a_gradient(s, sources, first)]
        if not sources:
            self._raised[key] = self.sizes
            reason = "It gives neither a loss nor a gradient."
            reason = RETURNS_NONE if first.scope["out"] is None else reason
            self.errors.append((call, CandidateError(reason)))
            return
        cases.append(replace(cases[0], lam=2.0))
        results = [first, *(_run(call, case) for case in cases[1:])]
        for source in sources:
            answers = [_read(source, r, case) for r, case in zip(results, cases, strict=True)]
            penalised = source.takes_lambda and (
                not answers[-1] or not np.allclose(numbers(answers[0]), numbers(answers[-1]))
            )
            if not source.guesses_lambda or (penalised and is_linear_in_lambda(source, cases[0])):
                plain = fit(cases[:-1], answers[:-1], self.goals)
                ends = fit(cases[::4], answers[::4], self.goals) if penalised else plain
                yield Trial(source, plain, penalised, ends)


def _merit(trial: Trial) -> tuple[float, ...]:
    """Among readings of one function. A faulty penalised loss beats a right unpenalised one."""
    fitted, call = trial.fit, trial.source.call
    named = agreement(call.assignment)
    penalised = trial.penalised and fitted.convincing
    ties = named, round(trial.penalty_fit.score, 1), trial.source.takes_lambda
    return fitted.convincing, penalised, round(fitted.score, 1), *ties


def _run(call: Call, case: Case) -> Result | None:
    with suppress(CandidateError):
        return call.run(case)
    return None


def _read(source: Source, result: Result | None, case: Case) -> Any:
    return result and attempt(lambda case: source.read(result, case), case)


def _parts(call: Call, result: Result) -> Iterator[Source]:
    """The parts of a result that may be the loss or the gradient."""
    out = result.scope["out"][0] if "label" in call.roles else result.scope["out"]
    count = len(result.setup.keys)
    moved = len(set(result.weight_names) & set(result.changed))
    if (moved and "rate" in call.roles) or (moved == count and call.host.holds_rate):
        yield Source(call, STEP, False)
        return
    if "rate" in call.roles:
        return
    losses, gradients = ["out"], ["out"]
    if isinstance(out, tuple | list) and len(out) <= 16:
        items = [f"out[{i}]" for i in range(len(out))]
        losses += items
        gradients += [*items, "out[1:]", *(f"out[{i}:{i + count}]" for i in range(len(out) - 1))]
        lists = [f"out[{i}]" for i, item in enumerate(out) if isinstance(item, list | tuple)]
        gradients += [f"[*zip({a}, {b})]" for a in lists for b in lists if a != b]
    elif isinstance(out, dict):
        items = [f"out[{key!r}]" for key in out if type(key) is str]
        losses, gradients = items, gradients + items
    if "AL, cache = None, ahead[1]" in result.setup.forward:
        losses.append("ahead[0]")
    yield from (Source(call, part, True) for part in losses)
    # A function that returns the weights after a step gives no gradient, though the shapes agree.
    if not any(hinted(p.name) == "rate" and r != "lam" for p, r in call.assignment):
        yield from (Source(call, part, False) for part in gradients)


def _is_in_a_gradient(source: Source, sources: list[Source], result: Result) -> bool:
    """With one output the last bias's gradient is one number, as a loss is."""
    gradients = [s.values(result)[0] for s in sources if not s.is_loss and s.part != STEP]
    held = (array for value in gradients for array in gradient_arrays(value, result.setup.keys))
    return source.is_loss and any(array is source.values(result)[0] for array in held)


def is_linear_in_lambda(source: Source, case: Case) -> bool:
    """Whether what was handed over as lambda acts as one."""
    answers = [attempt(source.evaluate, replace(case, lam=lam)) for lam in (0.0, 1.0, 2.0)]
    values = [numbers(answer) for answer in answers if answer]
    if len(values) < 3 or np.allclose(values[0], values[1]):
        return False
    return bool(np.allclose(values[0] + values[2], 2 * values[1], atol=1e-4))


def beside(loss: Source, sizes: Sizes) -> Source | None:
    """What comes with a loss where its gradient would, unless it has an entry per sample."""
    case = probe(sizes)
    result = _run(loss.call, case) if loss.part == "out[0]" else None
    if result is None or len(result.scope["out"]) < 2 or "label" in loss.call.roles:
        return None
    other = result.scope["out"][1]
    found = leaves(list(other.values()) if isinstance(other, dict) else other)
    shapes = [getattr(leaf, "shape", ()) for leaf in found]
    arrays = any(shapes) and not any(case.m in shape for shape in shapes)
    unwritten = other is not None and all(map(_is_placeholder, found))
    return Source(loss.call, "out[1]", False) if arrays or unwritten else None


def _is_placeholder(value: Any) -> bool:
    """Whether it is what a template starts its gradient with: None, 0 or an empty list."""
    return value is None or (type(value) in (int, list, tuple) and not value)


def _moves(source: Source, sizes: Sizes) -> list[bool]:
    """Whether a loss changes with the weights, and whether with the labels."""
    case = probe(sizes)
    nudged = replace(case, thetas=tuple(theta * (1 + 2.0**-7) for theta in case.thetas))
    relabelled = replace(case, Y=np.roll(case.Y, 1, axis=0))
    answers = [attempt(source.evaluate, other) for other in (case, nudged, relabelled)]
    losses = [np.nan if not answer or answer.loss is None else answer.loss for answer in answers]
    return [not np.array_equal(losses[0], other, equal_nan=True) for other in losses[1:]]


def is_a_loss(source: Source, sizes: Sizes) -> bool:
    """Whether it moves with the weights and with the labels, as an accuracy or a norm does not."""
    return all(_moves(source, sizes))


def is_constant(source: Source, sizes: Sizes) -> bool:
    """Whether it is 0 or NaN whatever it is given, as a template's `J = 0` is."""
    other = attempt(source.evaluate, probe(sizes, seed=1))
    return (
        other is not None and not np.nan_to_num(other.loss or 0) and not any(_moves(source, sizes))
    )


def takes_differences(source: Source, sizes: Sizes) -> bool:
    """Whether it runs a function on arrays once for each weight, as a numerical gradient does."""
    case = probe(sizes, 1)
    counts: Counter[Any] = Counter()
    code = getattr(source.call.function, "__code__", None)

    def count(frame: FrameType, event: str, returned: Any) -> None:
        if event == "return" and code and frame.f_code.co_filename == code.co_filename:
            arguments = frame.f_code.co_varnames[: frame.f_code.co_argcount]
            held = (frame.f_locals.get(name) for name in arguments)
            counts[frame.f_code] += any(getattr(value, "ndim", 0) for value in held)

    previous = sys.getprofile()
    sys.setprofile(count)
    try:
        attempt(source.evaluate, case)
    finally:
        if isinstance(previous, cProfile.Profile):  # it hooks in from C, and cannot be called
            previous.enable()
        else:
            sys.setprofile(previous)
    return max(counts.values(), default=0) >= sum(theta.size for theta in case.thetas)
