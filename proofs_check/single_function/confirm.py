"""Confirms an accusation with Arb, from the definition alone."""

import math

import numpy as np

from numeric.arb_precision import working_precision
from numeric.graph.balls import dual_at
from proofs_check.single_function.records import Point
from proofs_check.single_function.targets import Target


def confirmed(target: Target, point: Point) -> bool:
    """Whether the true number is near `point.right`, and `point.got` is not."""
    x = np.atleast_1d(point.inputs[target.variable])
    arrays = {"x": x, "y": np.atleast_1d(point.inputs.get("y", 0.0))}
    direction = {"x": np.eye(len(x))[_column(point)]}
    for bits in (256, 8192):  # the definitions cancel, by about as many bits as the logit is large
        with working_precision(bits):
            result = dual_at(target.graph(len(x)), arrays, {}, "value", (0,), direction)
            truth = result.value if point.part == "value" else result.slope
            if not truth.is_finite() or not abs(truth - point.right) <= truth.rad() + point.bound:
                continue
            if not math.isfinite(point.got) or abs(truth - point.got) > point.bound / 2:
                return True
    return False


def _column(point: Point) -> int:
    """Which logit a softmax's "slope[k]" is along."""
    return int(point.part.partition("[")[2].rstrip("]") or 0)
