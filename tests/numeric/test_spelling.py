"""Behaviour follows what an expression means, and not how it is written."""

import numpy as np
import pytest

from numeric.labels import label_values
from numeric.objective import Objective
from numeric.spelling import by_name

BINARY_CROSS_ENTROPY = "-(y*log(h) + (1 - y)*log(1 - h))"
EIGHTHS = np.arange(-16, 17) / 8


@pytest.mark.parametrize(
    ("spelt", "named"),
    [
        (("t", "t", "0.5*(y - h)**2"), ("identity", "identity", "squared")),
        (("max(0, t)", "exp(t)/(1 + exp(t))", BINARY_CROSS_ENTROPY), ("relu", "sigmoid")),
        (("2*sigmoid(2*t) - 1", "softmax", "-log(h)*y"), ("tanh", "softmax")),
        (("t*(1 + erf(t/sqrt(2)))/2", "sigmoid"), ("gelu", "sigmoid")),
    ],
)
def test_a_built_in_is_recognised(spelt, named):
    assert by_name(Objective(*spelt)) == Objective(*named)


@pytest.mark.parametrize(
    "objective",
    [
        Objective("min(max(t, 0), 1000000)"),  # ReLU on every probe
        Objective("tanh(t) + 1e-12"),
        Objective(output="softmax", loss=BINARY_CROSS_ENTROPY),
        Objective(output="tanh", loss=BINARY_CROSS_ENTROPY),
        Objective(output="identity", loss="(h - y)**2"),
    ],
    ids=str,
)
def test_anything_else_is_left_as_it_is(objective):
    assert by_name(objective) == objective


@pytest.mark.parametrize(
    ("output", "loss", "labels"),
    [
        ("identity", "squared", EIGHTHS),
        ("tanh", "absolute", EIGHTHS),
        ("identity", "(h - y)**4", EIGHTHS),
        ("identity", "log(cosh(h - y))", EIGHTHS),
        ("identity", "max(0, 1 - y*h)", EIGHTHS),
        ("identity", "exp(h) - y*h", EIGHTHS[EIGHTHS >= 0]),  # Poisson counts
        ("softplus", "h - y*log(h)", EIGHTHS[EIGHTHS >= 0]),
        ("softplus", "(log1p(h) - log1p(y))**2", EIGHTHS[EIGHTHS > -1]),
        ("identity", "(h/y - 1)**2", EIGHTHS[EIGHTHS != 0]),
        ("identity", "softplus(h) - y*h", [0, 1]),
        ("identity", BINARY_CROSS_ENTROPY, [0, 1]),
        ("sigmoid", "cross-entropy", [0, 1]),
        ("sigmoid", "(h - y)**2", [0, 1]),
    ],
)
def test_labels_come_from_the_domain_of_the_loss(output, loss, labels):
    assert label_values(Objective(output=output, loss=loss)) == tuple(labels)
