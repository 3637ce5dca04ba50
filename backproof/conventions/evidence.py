"""Whether code was read rightly enough to be accused of a fault."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from backproof.conventions.closeness import Evaluate, Sizes, attempt, numbers, probe
from backproof.conventions.scripts import Source
from numeric.case import Case


def _differ(first: Evaluate, case: Case, second: Evaluate, other: Case) -> bool:
    one, two = attempt(first, case), attempt(second, other)
    return not one or not two or not np.array_equal(numbers(one), numbers(two), equal_nan=True)


def ignored(evaluate: Evaluate, sizes: Sizes) -> str | None:
    """What the answer does not depend on, of all that a network's loss and gradient must."""
    case, fresh = probe(sizes), probe(sizes, seed=1).thetas
    changes = {"the labels": replace(case, Y=np.roll(case.Y, 1, axis=0))}
    for layer, theta in enumerate(fresh):
        thetas = (*case.thetas[:layer], theta, *case.thetas[layer + 1 :])
        changes[f"the weights of layer {layer + 1}"] = replace(case, thetas=thetas)
    same = (name for name, other in changes.items() if not _differ(evaluate, case, evaluate, other))
    return next(same, None)


def doubt(evaluate: Evaluate, sources: Sequence[Source], sizes: Sizes) -> str | None:
    """Why a mismatch may be the reading's fault and not the code's. `evaluate` keeps no state."""
    if what := ignored(evaluate, sizes):
        return f"its answers do not depend on {what}"
    case = probe(sizes)
    for source in sources:
        setup = source.call.setup(len(sizes) - 1)
        if not setup.construct:
            break
        for place in setup.spare:
            if _differ(source.evaluate, case, lambda c: source.shifted(c, place), case):  # noqa: B023
                return f"its answers depend on {place.removeprefix('net.')}, which is no layer's"
        if _differ(source.evaluate, case, source.evaluate, case):
            return "two new objects with the same weights give different answers, as with dropout"
    return None
