"""Detects code whose answer depends on the calls before it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from numeric.case import Case
from numeric.objective import Objective
from numeric.rounding import Precision
from proofs_check.conformance.judge import Judgement, size
from proofs_check.diagnosis.bench import Bench
from proofs_check.strategies.networks import Recipe, Space, build

# Widths and sample counts that no other case has.
_UNSEEN = ((6, 6), (7, 10), (8, 11), (10, 12))


def revisits(objective: Objective, space: Space, precision: Precision, seed: int) -> Iterator[Case]:
    """A case twice, then with one argument changed at a time, which a stale cache overlooks."""
    depth = min(space.depths, key=lambda allowed: abs(allowed - 2))
    case, other = (
        build(Recipe((3,) * (depth + 1), 4, lam, "dyadic", seed + k), objective, space, precision)
        for k, lam in enumerate((0.5, 3.0))
    )
    yield from (case, case)
    for name in ("thetas", "X", "Y", "lam"):
        case = replace(case, **{name: getattr(other, name)})
        yield case


def differ(first: Judgement, second: Judgement) -> bool:
    """Whether two answers on one case are further apart than two orders of summation can be."""
    with np.errstate(all="ignore"):
        for a, b in zip(first.parts, second.parts, strict=False):
            # Wrong code rounds its own numbers, which may be much larger than the right ones.
            rounding = a.bound + np.sqrt(first.standard.precision.u) * abs(a.got).max()
            if (abs(a.got - b.got) > 2 * rounding).any():
                return True
    return False


def repeated(bench: Bench, judgement: Judgement) -> bool:
    """Whether asking again at once gives another answer."""
    again = bench.ask(judgement.case)
    return again is not None and differ(judgement, again)


def kept_state(bench: Bench) -> tuple[Judgement, str] | None:
    """A wrong answer that depends on earlier calls, and how it does."""
    ordinary = sorted((j for j in bench.seen if j.reference.ordinary), key=size)
    wrong = [j for j in ordinary if j.kind == "wrong"]
    for old in wrong[:: len(wrong) // 4 + 1]:
        answers = [old, *filter(None, (bench.ask(old.case) for _ in range(2)))]
        if len(answers) == 3 and answers[2].kind == "wrong" and differ(*answers[1:]):
            return answers[2], "two calls in a row with the same input give different answers"
        bench.ask(ordinary[0].case if old is not ordinary[0] else ordinary[-1].case)
        answers += filter(None, [bench.ask(old.case)])
        if any(differ(old, new) for new in answers[1:]):
            return old, "the answer to the same input changes with the calls made before it"
    # A cache that is filled once per shape gives the same wrong answer every time.
    later = None
    for width, m in _UNSEEN:
        first, later = (bench.ask(bench.case((width,), 2, m, 0.5)) for _ in range(2))
        if not first or not later or first.kind or later.kind != "wrong":
            return None
    how = "the first call with each shape is right, and the next is wrong"
    return (later, how) if later else None


def two_calls(bench: Bench, case: Case) -> tuple[Case, Judgement] | None:
    """A case that is answered rightly from a clean start, and a wrong answer that follows it."""
    # What a reset cannot drop may be kept by shape, so shapes that no other case has come last.
    unseen = [bench.case((1, width), 2, m, 0.5) for width, m in ((11, 6), (12, 8))]
    small = bench.case((1, 2), 2, 2, 0.5)
    first_tried, next_tried = sorted((case, small), key=lambda c: sum(c.sizes) + c.m)
    for index, second in enumerate((first_tried, first_tried, next_tried, next_tried, *unseen)):
        alike = bench.case(second.sizes, len(second.thetas), second.m, second.lam)
        before = alike if index % 2 else second
        bench.reset()
        first, later = bench.ask(before), bench.ask(second)
        if first and later and not first.kind and later.kind == "wrong":
            return before, later
    return None
