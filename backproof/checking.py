"""The public calls that judge other code: `compare` and `check`."""

from typing import Any

from backproof.adapters.native import native_subject, read_answer
from backproof.report import Report
from derivations.errors import InputError, unknown_name
from numeric.case import as_case
from numeric.objective import Objective
from numeric.rounding import precision_of
from proofs_check.conformance.judge import Standard
from proofs_check.conformance.point import judge_point
from proofs_check.conformance.records import Counterexample, Outcome
from proofs_check.conformance.subject import CandidateError


def compare(
    J: Any,
    grads: Any,
    thetas: Any,
    X: Any,
    Y: Any,
    lam: float = 0.0,
    objective: Objective | None = None,
    dtype: Any = None,
) -> Report:
    """Judge a loss and gradients that you computed at one point, of any size.

    Either may be None. `dtype` is the precision they were computed in, if the gradients' own type
    does not say. No search is made, so this may be called inside a Hypothesis test.
    """
    objective = Objective() if objective is None else objective
    case = as_case(thetas, X, Y, lam, objective)
    declared = None if dtype is None else precision_of(dtype)
    try:
        answer = read_answer(J, grads, case)
    except CandidateError as error:
        return Report._of(
            Outcome((), objective, error=str(error), error_input=Counterexample.of(case))
        )
    return Report._of(judge_point(case, answer, Standard(objective, declared or answer.precision)))


def check(
    f: Any,
    objective: Objective | None = None,
    convention: Any = None,
    dtype: Any = None,
    seed: int = 0,
) -> Report:
    """Search for an input on which `f` is wrong, and shrink it.

    `dtype` is the precision that `f` works in, if its gradients' type does not say.
    """
    from proofs_check.conformance.examine import examine  # Hypothesis, which compare does without

    if convention not in (None, "native"):
        raise unknown_name("convention", convention, ["native"])
    if not isinstance(objective, Objective | None):
        raise InputError(f"objective must be a backproof.Objective, not {objective!r}.")
    if not isinstance(seed, int) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    if not callable(f):
        raise InputError(f"f must be a function f(thetas, X, Y, lam), not {type(f).__name__}.")
    subject = native_subject(f, None if dtype is None else precision_of(dtype))
    name = getattr(f, "__name__", type(f).__name__)
    call = f"print({name if name.isidentifier() else 'f'}(thetas, X, Y, lam))"
    return Report._of(examine(subject, objective or Objective(), seed), name, call)
