"""The labels that a loss is meant for, found from its formula."""

from functools import lru_cache

import numpy as np

from numeric.case import Array
from numeric.dense.heads import costs
from numeric.graph.dense import definition_of
from numeric.objective import Objective
from numeric.rounding import Allowance
from numeric.rounding.precision import FLOAT64
from numeric.rounding.tracked import Context
from numeric.spelling import by_name

BINARY = (0.0, 1.0)
_CANDIDATES = np.arange(-16, 17) / 8  # every floating-point type holds these exactly
# A cost that still falls between these distances from a limit, as powers of 2, has no minimum.
_NEAR, _FAR = 10, 40


@lru_cache(maxsize=64)
def label_values(objective: Objective) -> tuple[float, ...]:
    """Labels to draw from: those from -2 to 2 at which the cost is real and bounded below.

    A loss that leaves only 0 to 1, or whose outputs are probabilities, classifies. Its labels are
    0 and 1, since code for it may rightly branch on them.
    """
    objective = by_name(objective)
    if objective.softmax:
        return BINARY
    near, far = (_costs(objective, reach) for reach in (_NEAR, _FAR))
    lowest = np.where(np.isfinite(near), near, np.inf).min(axis=0)
    defined = np.isfinite(lowest)
    bounded = defined & ~(far < lowest - 1).any(axis=0)
    labels = _CANDIDATES[bounded if bounded.sum() > 1 else defined]
    soft = labels[(labels >= 0) & (labels <= 1)]
    if objective.output == "sigmoid" and len(soft):
        labels = soft
    if not len(labels) or (labels[0], labels[-1]) == BINARY:
        return BINARY
    return tuple(labels.tolist())


def _costs(objective: Objective, reach: int) -> Array:
    """A column for each candidate, on logits that come within 2**-reach of 0, 1 and infinity."""
    powers = 2.0 ** np.arange(-reach, reach + 1)
    logits = np.concatenate([powers, -powers, 1 - powers, _CANDIDATES])
    context = Context(FLOAT64, Allowance.STABLE)
    z, labels = map(context.given, np.meshgrid(logits, _CANDIDATES, indexing="ij"))
    return costs(definition_of(objective, objective.layers or 1), z, labels).value
