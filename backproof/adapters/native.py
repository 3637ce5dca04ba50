"""The native convention: f(thetas, X, Y, lam) -> (J, grads)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from backproof.adapters.calling import call, changed, coarsest, numpy_type, read_array, read_loss
from numeric.case import Case
from numeric.rounding import Precision
from proofs_check.conformance.subject import Answer, CandidateError, Subject


def read_answer(loss: Any, grads: Any, case: Case) -> Answer:
    """Check the shapes of a native result. Either part may be None, for not offered."""
    if loss is None and grads is None:
        raise CandidateError("Wrong type: both the loss and the gradients are None.")
    value = None if loss is None else read_loss(loss)
    if grads is None:
        return Answer(value, None, coarsest([loss]))
    listed = hasattr(grads, "__len__") and not isinstance(grads, str | dict)
    if not listed or getattr(grads, "ndim", 1) == 0 or len(grads) != len(case.thetas):
        raise CandidateError(
            f"Wrong shape: grads must be a list of {len(case.thetas)} arrays, shaped like thetas."
        )
    arrays = tuple(read_array(grad, f"grads[{index}]") for index, grad in enumerate(grads))
    for index, (grad, theta) in enumerate(zip(arrays, case.thetas, strict=True)):
        if grad.shape != theta.shape:
            raise CandidateError(
                f"Wrong shape: grads[{index}] has shape {grad.shape}, but thetas[{index}] has "
                f"{theta.shape}."
            )
    return Answer(value, arrays, coarsest(grads))


def native_subject(function: Callable[..., Any], precision: Precision | None) -> Subject:
    dtype = numpy_type(precision)

    def evaluate(case: Case) -> Answer:
        thetas = {f"thetas[{index}]": theta for index, theta in enumerate(case.thetas)}
        originals = {
            name: a.astype(dtype) for name, a in (thetas | {"X": case.X, "Y": case.Y}).items()
        }
        given = {name: array.copy() for name, array in originals.items()}
        result = call(function, [given[name] for name in thetas], given["X"], given["Y"], case.lam)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise CandidateError(
                f"Wrong type: it must return the pair (J, grads), not {type(result).__name__}."
            )
        return replace(read_answer(result[0], result[1], case), changed=changed(given, originals))

    return Subject(evaluate, precision=precision)
