"""Tries the functions of a host, to see which of them give a loss or a gradient."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from backproof.conventions.arrays import gradient_arrays
from backproof.conventions.closeness import Fit, Sizes, attempt, fit, numbers, probe, probes
from backproof.conventions.endings import watch
from backproof.conventions.record import Layout
from backproof.conventions.scripts import STEP, Call, Host, Result, Source
from backproof.conventions.signatures import agreement, assignments, hinted
from numeric.case import Case
from numeric.objective import Objective
from numeric.rounding import Precision
from proofs_check.conformance.subject import Answer, CandidateError

_MOST_RESULTS = 16  # a longer list is one flat gradient, and not a tuple of results
_MOST_ORDERS = 48  # tried for one function in one layout
_AT_ANY_SIZE = (NameError, AttributeError, ImportError, NotImplementedError)
_NAME_SLACK = 3  # orders that agree with the names so much less than the best one are not tried


@dataclass(frozen=True)
class Trial:
    source: Source
    fit: Fit
    penalised: bool  # its answer changes with lambda
    penalty_fit: Fit  # tells lambda from the other numbers that a call takes


@dataclass
class Prober:
    """Tries calls at `sizes`, and remembers those that gave nothing."""

    sizes: Sizes
    goals: Sequence[Objective]
    precision: Precision | None
    failed: list[tuple[Call, Sizes]] = field(default_factory=list)
    _orders: dict[Any, list[Call]] = field(default_factory=dict)
    _raised: dict[Any, Sizes | None] = field(default_factory=dict)  # None for at any sizes

    def trials(self, host: Host, layout: Layout) -> Iterator[Trial]:
        """The best ways to get a loss and a gradient from each function."""
        for callee in host.functions:
            best: dict[bool, Trial] = {}
            for call in self._calls(host, layout, callee):
                for trial in self._try(call):
                    kind = trial.source.is_loss
                    best[kind] = max(best.get(kind, trial), trial, key=_merit)
                if best and all(t.penalty_fit.exact and t.penalised for t in best.values()):
                    break
            yield from best.values()

    def _calls(self, host: Host, layout: Layout, callee: str) -> list[Call]:
        depth = len(self.sizes) - 1
        key = (host, callee, layout.packing, layout.bias == "apart", layout.samples, depth)
        if key not in self._orders:
            self._orders[key] = calls(host, layout, callee, depth, self.precision)
        return [replace(call, layout=layout) for call in self._orders[key]]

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
            # Only float() of an array makes a TypeError depend on the sizes, and then on K alone.
            again = isinstance(error.__cause__, TypeError) and key in self._raised
            hopeless = again or isinstance(error.__cause__, _AT_ANY_SIZE)
            self._raised[key] = None if hopeless else self.sizes
            self.failed.append((call, self.sizes))
            return
        sources = [s for s in _parts(call, first) if _is_an_answer(s, first, cases[0])]
        sources = [s for s in sources if not _is_in_a_gradient(s, sources, first)]
        if not sources:
            self._raised[key] = self.sizes
            self.failed.append((call, self.sizes))
            return
        cases.append(replace(cases[0], lam=2.0))
        results = [first, *(run(call, case) for case in cases[1:])]
        read = {s: list(map(partial(_read, s), results, cases)) for s in sources}
        if all(map(_is_constant, read.values())):
            self._raised[key] = self.sizes
        for source, answers in read.items():
            if _is_constant(answers):
                yield Trial(source, Fit(), False, Fit())
                continue
            penalised = source.takes_lambda and (
                not answers[-1] or not np.allclose(numbers(answers[0]), numbers(answers[-1]))
            )
            if not source.guesses_lambda or (penalised and is_linear_in_lambda(source, cases[0])):
                plain = fit(cases[:-1], answers[:-1], self.goals)
                ends = fit(cases[::4], answers[::4], self.goals) if penalised else plain
                yield Trial(source, plain, penalised, ends)


def calls(
    host: Host, layout: Layout, callee: str, depth: int, precision: Precision | None
) -> list[Call]:
    """The ways to call one function, those that fit the names of its parameters first."""
    function = host.functions[callee]
    found = assignments(function, host.orders(layout, depth, function))[:_MOST_ORDERS]
    floor = agreement(found[0]) - _NAME_SLACK if found else 0
    return [Call(host, layout, callee, a, precision) for a in found if agreement(a) > floor]


def _merit(trial: Trial) -> tuple[float, ...]:
    """Among readings of one function. A faulty penalised loss beats a right unpenalised one."""
    fitted, call = trial.fit, trial.source.call
    named = agreement(call.assignment)
    penalised = trial.penalised and fitted.convincing
    ties = named, round(trial.penalty_fit.score, 1), trial.source.takes_lambda
    return fitted.convincing, penalised, round(fitted.score, 1), *ties


def run(call: Call, case: Case) -> Result | None:
    with suppress(CandidateError):
        return call.run(case)
    return None


def _read(source: Source, result: Result | None, case: Case) -> Any:
    return result and attempt(lambda case: source.read(result, case), case)


def _is_constant(answers: Sequence[Answer | None]) -> bool:
    """Whether a loss is the same on the first two probes, which share only their sizes."""
    first, second = answers[:2]
    return bool(first and second and first.loss is not None and first.loss == second.loss)


def _is_an_answer(source: Source, result: Result, case: Case) -> bool:
    """Whether the part can be read, and is more than the weights handed back."""
    answer = _read(source, result, case)
    return bool(answer) and not (
        answer.grads and all(map(np.array_equal, answer.grads, case.thetas))
    )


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
    losses = ["out", *_items(out), *filter(None, [result.setup.forward_loss])]
    yield from (Source(call, part, True) for part in losses)
    # A function that returns the weights after a step gives no gradient, though the shapes agree.
    if not any(hinted(p.name) == "rate" and r != "lam" for p, r in call.assignment):
        yield from (Source(call, part, False) for part in gradient_parts(call, result))


def _items(out: Any) -> list[str]:
    if isinstance(out, dict):
        return [f"out[{key!r}]" for key in out if type(key) is str]
    listed = isinstance(out, tuple | list) and len(out) <= _MOST_RESULTS
    return [f"out[{i}]" for i in range(len(out))] if listed else []


def gradient_parts(call: Call, result: Result) -> Iterator[str]:
    """The expressions in `out` that may be the gradient."""
    out = result.scope["out"][0] if "label" in call.roles else result.scope["out"]
    yield from ("out", *_items(out))
    if _items(out) and not isinstance(out, dict):
        count = len(result.setup.keys)
        yield from ("out[1:]", *(f"out[{i}:{i + count}]" for i in range(len(out) - 1)))
        lists = [f"out[{i}]" for i, item in enumerate(out) if isinstance(item, list | tuple)]
        yield from (f"[*zip({a}, {b})]" for a in lists for b in lists if a != b)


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


def takes_differences(source: Source, sizes: Sizes) -> bool:
    """Whether it runs a function on arrays once for each weight, as a numerical gradient does."""
    case = probe(sizes, 1)
    entries = watch(source.call, case).entries
    return max(entries.values(), default=0) >= sum(theta.size for theta in case.thetas)
