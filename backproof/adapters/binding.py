"""Foreign code, made ready for the checks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from numeric.case import Case
from numeric.objective import Objective
from proofs_check.conformance.records import Finding
from proofs_check.conformance.subject import Subject


@dataclass(frozen=True)
class LeftOut:
    """A loss, gradient or update step that the code has, and that cannot be judged."""

    error: str
    settings: str  # for --as, to check the rest without it


@dataclass(frozen=True)
class Binding:
    subject: Subject
    objectives: tuple[Objective, ...] = (Objective(),)  # those that its convention allows
    notes: tuple[str, ...] = ()  # what was chosen, and what cannot be checked
    call: str | Callable[[Case], str] = ""  # lines that run the code on thetas, X, Y and lam
    layer_name: Callable[[int], str] | None = None  # the code's own name for thetas[l], as "W2"
    entry_name: Callable[[Case, int, tuple[int, int]], str] | None = None  # as "dW2[0, 1]"
    reset: Callable[[], None] = lambda: None  # drops the objects that earlier calls have used
    cautions: tuple[Finding, ...] = ()  # on inputs that the subject's space leaves out
    objectives_stated: bool = False  # by the user, so that no other is an excuse
    unjudged: LeftOut | None = None
    doubt: str | None = None  # why a mismatch may come of a misreading, and so accuses no one
    has_biases: bool = True

    def without_biases(self) -> "Binding":
        """For code in the native convention whose weights have no column for the biases."""
        whole = self.subject.evaluate
        subject = replace(
            self.subject, evaluate=lambda case: whole(case.without_biases()).with_zero_biases()
        )
        return replace(self, subject=subject, has_biases=False)
