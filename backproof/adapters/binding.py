"""Foreign code, made ready for the checks."""

from collections.abc import Callable
from dataclasses import dataclass

from numeric.objective import Objective
from proofs_check.conformance.subject import Subject


@dataclass(frozen=True)
class Binding:
    subject: Subject
    objectives: tuple[Objective, ...] = (Objective(),)  # those that its convention allows
    notes: tuple[str, ...] = ()  # what was chosen, and what cannot be checked
    call: str = ""  # lines that run the code on thetas, X, Y and lam, to reproduce a failure
    layer_name: Callable[[int], str] | None = None  # the code's own name for thetas[l], as "W2"
