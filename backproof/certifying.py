"""`backproof.certify`"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from backproof.readers.models import Model, as_model
from derivations.errors import InputError
from numeric import certificate
from numeric.rademacher.inputs import Progress, unwatched


def certify(
    model: Any,
    X: Any,
    y: Any,
    *,
    delta: float = 0.05,
    input_range: Sequence[float] | None = None,
    hidden: str | None = None,
    positive: Any = None,
    test: tuple[Any, Any] | None = None,
) -> certificate.Certificate:
    """Bound the true error of `model`, which may have been trained on (X, y).

    The bound fails with probability at most `delta` over the sample, under the result's
    `assumptions`. Print the result, or read `bound`, `vacuous`, `train_error` and `test_error`.

    model: a path, a list of thetas, a state dict, a torch Sequential or a fitted MLPClassifier.
    input_range: (low, high) of every possible input, known in advance. It tightens the bound.
    hidden: the activation, where the model does not state it.
    positive: the labels that make up the second class of a binary task.
    test: (X, y) on which to measure the error too. It has no part in the bound.
    """
    return certify_model(as_model(model, hidden), X, y, delta, input_range, positive, test)


def certify_model(
    model: Model,
    X: Any,
    y: Any,
    delta: float,
    input_range: Sequence[float] | None,
    positive: Any,
    test: tuple[Any, Any] | None,
    progress: Progress = unwatched,
) -> certificate.Certificate:
    declared = model.input_range if input_range is None else input_range
    classes, names = model.encode(y, positive)
    network, test_error = (model.thetas, model.hidden), None
    if test is not None:
        if not isinstance(test, tuple | list) or len(test) != 2:
            raise InputError("test is a pair (X, y) of held-out points and their labels.")
        try:
            held_out = _array(test[0]), model.encode(test[1], positive, names)[0]
            test_error = certificate.error_rate(*network, *held_out, input_range=declared)
        except InputError as error:
            raise InputError(f"With the test data: {error}") from None
    result = certificate.certify(
        *network, _array(X), classes, delta=delta, input_range=declared, progress=progress
    )
    return replace(result, test_error=test_error)


def _array(X: Any) -> Any:
    if hasattr(X, "detach"):
        return (X.double() if X.is_floating_point() else X).detach().cpu().numpy()
    return X.toarray() if hasattr(X, "toarray") else X
