"""The code under test, as the checks see it. Adapters make one of these from foreign code."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from numeric.case import Array, Case, with_zero_biases
from numeric.rounding import FLOAT64, Precision
from proofs_check.strategies.networks import Space


class CandidateError(Exception):
    """The code under test raised, or returned something that is not an answer."""

    def __init__(self, message: str, *, arithmetic: bool = False) -> None:
        super().__init__(message)
        self.arithmetic = arithmetic  # an overflow or a log(0): plain Python's inf and NaN

    @property
    def kind(self) -> tuple[object, ...]:
        """The same for the same failure: what the code raised, and where that was noticed."""
        places = [(frame.f_code, line) for frame, line in traceback.walk_tb(self.__traceback__)]
        return type(self.__cause__), *places[-1:]


@dataclass(frozen=True)
class Answer:
    """What the code returned for one case, in the native layout. None where it offers nothing."""

    loss: float | None
    grads: tuple[Array, ...] | None
    precision: Precision = FLOAT64  # of the arrays that it returned
    changed: tuple[str, ...] = ()  # the caller's arrays that it wrote to
    slack: tuple[Array, ...] | None = None  # error in `grads` from the way they were read out

    def with_zero_biases(self) -> "Answer":
        grads, slack = (x and tuple(map(with_zero_biases, x)) for x in (self.grads, self.slack))
        return replace(self, grads=grads, slack=slack)

    @property
    def absent(self) -> tuple[str, ...]:
        offered = {"loss": self.loss, "gradient": self.grads}
        return tuple(name for name, value in offered.items() if value is None)


@dataclass(frozen=True)
class Subject:
    """`evaluate` raises CandidateError, and never hands the case's own arrays to foreign code."""

    evaluate: Callable[[Case], Answer]
    space: Space = field(default_factory=Space)
    precision: Precision | None = None  # declared; None reads it from the answers
