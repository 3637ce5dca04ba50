"""Picks, among the objectives that bound code is allowed, the one to hold it to."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from backproof.adapters.binding import Binding
from backproof.conventions.closeness import COMMON, Evaluate, Sizes, closest, computed, probe
from backproof.conventions.objects import widths
from numeric.case import Case
from numeric.objective import Objective
from proofs_check.conformance.subject import Answer
from proofs_check.strategies.networks import Space


def _sizes(space: Space) -> Sizes:
    depth = min(space.depths, key=lambda depth: abs(depth - 2.1))
    return space.sizes or widths(depth, space.outputs or max(3, space.min_outputs))


def _afresh(binding: Binding) -> Evaluate:
    """Evaluation that state kept in an object does not spoil."""

    def evaluate(case: Case) -> Answer:
        try:
            return binding.subject.evaluate(case)
        finally:
            binding.reset()

    binding.reset()
    return evaluate


def choose(binding: Binding, fields: Mapping[str, Any]) -> tuple[Objective, list[str]]:
    """The closest one once `fields` are laid over each, and a note if there was a choice."""
    goals = [*dict.fromkeys(replace(objective, **fields) for objective in binding.objectives)]
    if len(goals) == 1:
        return goals[0], []
    space = binding.subject.space
    chosen = closest(_afresh(binding), _sizes(space), space.lam, goals)
    options = {name: [*dict.fromkeys(asdict(g)[name] for g in goals)] for name in asdict(chosen)}
    free = [f"--{name} {' or '.join(map(str, v))}" for name, v in options.items() if len(v) > 1]
    return chosen, [f"The objective is the closest of those allowed: {'; '.join(free)}."]


def other_readings(binding: Binding, objective: Objective) -> list[str]:
    """For code that has failed: a note if it is right for another network, or on fewer inputs."""
    space, evaluate = binding.subject.space, _afresh(binding)
    if space.m:
        return []

    def cases(sizes: Sizes) -> list[Case]:
        lam = 2.0 if space.lam is None else space.lam
        return [
            replace(probe(sizes, m), lam=lam) for m in (0, sizes[-1] if space.every_class else 3)
        ]

    sizes = _sizes(space)
    goals = [replace(objective, hidden=o.hidden, output=o.output, loss=o.loss) for o in COMMON]
    matching = computed(evaluate, cases(sizes), [objective, *goals])
    if objective in matching:
        return []
    if matching:
        own, other = asdict(objective), asdict(matching[0])
        flags = " ".join(f"--{name} {value}" for name, value in other.items() if value != own[name])
        return [f"The numbers fit another objective. If that one is meant, give {flags}."]
    free = not (space.sizes or space.outputs) and space.min_outputs == 1
    if free and computed(evaluate, cases((*sizes[:-1], 1)), [objective]):
        return ["The numbers fit with one output. If no more are meant, give --as outputs=1."]
    return []
