"""Puts steps into shared loops, so that a row is finished while it is in the processor's cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from derivations.codegen.steps import Step


@dataclass(frozen=True, eq=False)
class Loop:
    index: sp.Symbol
    body: Sequence["Loop | Step"]


def fused(steps: Sequence[Step], depth: int = 0) -> list[Loop | Step]:
    """A nest that computes the same, for steps that share their first `depth` loops.

    It is built from the end. Each value is thus computed as late as possible, next to its uses.
    """
    pending, nest = list(steps), list[Loop | Step]()
    while pending:
        # Small steps are taken first, so that the large loop before them can take in the most.
        last = min(_unread(pending), key=lambda step: (not step.serial, len(step.loops)))
        group = [last] if len(last.loops) == depth else _sharing(pending, last, depth)
        nest.append(
            Loop(last.loops[depth], fused(group, depth + 1)) if last.loops[depth:] else last
        )
        pending = [step for step in pending if step not in group]
    return nest[::-1]


def _unread(steps: Sequence[Step]) -> Iterator[Step]:
    used: set[sp.Symbol] = set()
    for step in reversed(steps):
        if step.target.array not in used:
            yield step
        used |= {entry.array for entry in step.entries}


def _sharing(steps: Sequence[Step], last: Step, depth: int) -> list[Step]:
    """The steps that can run in the next loop of `last`, after all the others."""
    index, group, needed_earlier = last.loops[depth], list[Step](), set()
    for step in reversed(steps):
        array = step.target.array
        is_used = any(entry.array == array for other in group for entry in other.entries)
        if (
            (step.loops[depth : depth + 1], step.serial) == ((index,), last.serial)
            and array not in needed_earlier
            and (not is_used or own_axes(array, index, [step, *group]))
        ):
            group.insert(0, step)
        else:
            needed_earlier |= {entry.array for entry in step.entries}
    return group


def own_axes(array: sp.Symbol, index: sp.Symbol, steps: Sequence[Step]) -> set[int]:
    """The axes along which these steps touch the array only at the loop's own index."""
    places = [entry.place for step in steps for entry in step.entries if entry.array == array]
    return {axis for axis, at in enumerate(zip(*places, strict=True)) if set(at) == {index}}


def steps_in(item: Loop | Step) -> list[Step]:
    return [item] if isinstance(item, Step) else [x for each in item.body for x in steps_in(each)]


def local_axes(array: sp.Symbol, nest: Sequence[Loop | Step]) -> set[int]:
    """The axes that need no memory, since each turn of a loop uses only what it has computed."""
    users = [x for x in nest if any(e.array == array for s in steps_in(x) for e in s.entries)]
    match users:
        case [Loop(index, body) as loop] if axes := own_axes(array, index, steps_in(loop)):
            return axes | local_axes(array, body)
    return set()
