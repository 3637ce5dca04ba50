"""A fitted scikit-learn MLPClassifier, alone or after scalers in a Pipeline."""

from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from backproof.file_readers.models.model import Model, activation, after_scaling
from derivations.errors import InputError


def from_estimator(given: Any, hidden: str | None) -> Model:
    *before, mlp = [step for _, step in given.steps] if isinstance(given, Pipeline) else [given]
    if not isinstance(mlp, MLPClassifier):
        raise InputError(f"{type(mlp).__name__} is not covered. Give a fitted MLPClassifier.")
    if not hasattr(mlp, "coefs_"):
        raise InputError("The MLPClassifier is not fitted. Call its fit method first.")
    if mlp.out_activation_ != "softmax" and mlp.n_outputs_ > 1:
        raise InputError("The MLPClassifier is multilabel. Fit it to one label for each point.")
    thetas = [
        np.column_stack([bias, weights.T]).astype(np.float64)
        for weights, bias in zip(mlp.coefs_, mlp.intercepts_, strict=True)
    ]
    # A scaler was fitted on the sample, so it must count as weights and not as features.
    for step in reversed(before):
        if step not in (None, "passthrough"):
            thetas[0] = after_scaling(thetas[0], *_affine(step))
    stated = "sigmoid" if mlp.activation == "logistic" else mlp.activation
    return Model(
        thetas,
        activation(stated, hidden, len(thetas), "the MLPClassifier"),
        classes=mlp.classes_,
        features=getattr(given, "feature_names_in_", None),
    )


def _affine(step: Any) -> tuple[Any, Any]:
    if type(step) is StandardScaler and hasattr(step, "scale_"):
        scale = 1 / step.scale_ if step.with_std else 1.0
        return scale, -step.mean_ * scale if step.with_mean else 0.0
    if type(step) is MinMaxScaler and hasattr(step, "scale_") and not step.clip:
        return step.scale_, step.min_
    raise InputError(
        f"The Pipeline's {type(step).__name__} cannot be folded into the first layer. Only a "
        "fitted StandardScaler, or a MinMaxScaler without clip, may precede the MLPClassifier."
    )
