"""The points at which a caller may alter the reference's values, to imitate a faulty network."""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from numeric.case import Case
from numeric.rounding.tracked import Tracked

Stage = Literal[
    "theta",  # a layer's biases and weights, as the forward pass uses them
    "costs",  # one per output and sample
    "output-delta",
    "gradient",  # a layer's finished gradient
    "back-weights",  # the weights that carry a layer's delta back
    "back-delta",  # the delta that they carry
    "slope",  # of a hidden layer's activation
]


@dataclass
class Site:
    """One layer of an evaluation under way. Samples are columns."""

    f: SimpleNamespace  # the generated formulas
    case: Case
    layer: int
    logits: list[Tracked]  # of every layer so far
    labels: Tracked
    upstream: Tracked = field(init=False)  # dJ/dA, once the backward pass is here
    gradient: Tracked = field(init=False)

    @property
    def z(self) -> Tracked:
        return self.logits[self.layer]

    @property
    def last(self) -> bool:
        return self.layer == len(self.case.thetas) - 1

    def number(self, value: Any) -> Tracked:
        return self.labels.context.given(np.asarray(value, dtype=np.float64))


Tap = Callable[[Stage, Tracked, Site], Tracked]


def untouched(stage: Stage, value: Tracked, site: Site) -> Tracked:
    return value
