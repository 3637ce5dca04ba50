"""scikit-learn's MLPClassifier and MLPRegressor, through the step that all their solvers share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from backproof.adapters.binding import Binding
from backproof.adapters.calling import call, numpy_type, parameters
from backproof.adapters.native import native_subject
from derivations.errors import InputError, unknown_name
from numeric.objective import Objective
from numeric.rounding import FLOAT32, FLOAT64, Precision, precision_of
from proofs_check.conformance.subject import CandidateError
from proofs_check.strategies.networks import Space

_HIDDEN = {"identity": "identity", "logistic": "sigmoid", "tanh": "tanh", "relu": "relu"}
# The output and the loss behind each value of out_activation_.
_HEADS = {
    "logistic": ("sigmoid", "cross-entropy"),
    "softmax": ("softmax", "cross-entropy"),
    "identity": ("identity", "squared"),
    "exp": ("exp(t)", "h - y - y*log(h) + (y*log(y) if y > 0 else 0)"),
}


def bind_estimator(given: Any, precision: Precision | None, fields: Mapping[str, Any]) -> Binding:
    try:
        original = call(given) if isinstance(given, type) else given
        model = call(clone, original)
    except CandidateError as error:
        raise InputError(f"Cannot make a copy of the estimator. {error}") from None
    if model.activation not in _HIDDEN:
        raise unknown_name("activation", model.activation, _HIDDEN)
    fitted = hasattr(original, "coefs_")
    precision = precision or (precision_of(original.coefs_[0].dtype) if fitted else FLOAT64)
    if precision not in (FLOAT64, FLOAT32):
        raise InputError(f"scikit-learn's MLPs have no {precision.name}. Use float64 or float32.")

    model.out_activation_ = original.out_activation_ if fitted else _head(model, fields)
    depth = len(original.coefs_) if fitted else np.size(model.hidden_layer_sizes) + 1
    model.n_layers_ = depth + 1
    output, loss = _HEADS[model.out_activation_]
    objective = Objective(_HIDDEN[model.activation], output, loss)
    space = Space(
        depths=(depth,),
        outputs=original.n_outputs_ if fitted else None,
        min_outputs=3 if objective.softmax else 1,  # two classes get one sigmoid
        one_hot=objective.softmax,
    )

    def loss_and_grad(thetas: list[Any], X: Any, Y: Any, lam: float) -> tuple[Any, list[Any]]:
        model.alpha = lam
        model.coefs_ = [theta[:, 1:].T for theta in thetas]
        model.intercepts_ = [theta[:, 0] for theta in thetas]
        weights = [None for p in parameters(model._backprop) if p.name == "sample_weight"]
        scratch = [X, *[None] * depth], [None] * depth, [None] * depth, [None] * depth
        J, coefs, intercepts = model._backprop(
            X, Y.astype(numpy_type(precision)), *weights, *scratch
        )
        return J, [np.column_stack([b, W.T]) for W, b in zip(coefs, intercepts, strict=True)]

    notes = [
        f"A copy of the {type(model).__name__} is checked at its own depth and at other widths, "
        "with lam as its alpha. Its solver and sample weights are not checked."
    ]
    if not fitted and is_classifier(model) and not objective.softmax:
        notes.append(
            "It is not fitted, so it is checked as for two classes or several labels. For more "
            'classes, fit it or set the output to "softmax".'
        )
    subject = replace(native_subject(loss_and_grad, precision), space=space)
    return Binding(subject, (objective,), tuple(notes), layer_name=lambda i: f"coefs_[{i}]")


def _head(model: Any, fields: Mapping[str, Any]) -> str:
    """The out_activation_ that fitting would choose."""
    if is_classifier(model):
        return "softmax" if fields.get("output") == "softmax" else "logistic"
    return "exp" if model.loss == "poisson" else "identity"
