import numpy as np
import pytest

import backproof as bp
from tests.support import networks as n


def softplus_with_threshold(z):
    return np.where(z > 20, z, np.logaddexp(0, z)), np.where(z > 20, 1, n.sigmoid(z))


def causes(report):
    assert report.verdict == "warn", str(report)
    return {f.code: f.message for f in report.findings if f.kind == "approximate"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("guard", "code", "epsilon"),
    [
        (lambda h: h + 1e-8, "epsilon-in-log", "1e-08"),
        (lambda h: h + 1e-12, "epsilon-in-log", "1e-12"),
        (lambda h: np.clip(h, 1e-7, 1 - 1e-7), "clipped-output", "1e-07"),
    ],
)
def test_an_epsilon_is_fitted(guard, code, epsilon):
    assert epsilon in causes(bp.check(n.guarded(guard)))[code]


@pytest.mark.slow
def test_an_epsilon_does_not_excuse_a_fault_beside_it():
    f = n.altered(n.guarded(lambda h: h + 1e-8), grad=lambda g: g * (1 + 1e-4))
    assert bp.check(f).verdict == "fail"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "unit", "code"),
    [
        ("gelu", n.UNITS["gelu_tanh"], "tanh-gelu"),
        ("softplus", softplus_with_threshold, "softplus-threshold"),
    ],
)
def test_a_stand_in_activation_is_named(name, unit, code):
    objective = bp.Objective(hidden=name, output="identity", loss="squared")
    assert code in causes(bp.check(n.network(objective, unit), objective))


@pytest.mark.slow
def test_float32_accuracy_is_named_and_lowers_the_stated_sensitivity():
    report = bp.check(n.altered(n.in_float32(n.stable), grad=np.float64))
    assert list(causes(report)) == ["float32-accuracy"]
    assert report.sensitivity > 2.0**-24


def test_a_loss_multiplied_out_is_a_warning_and_no_cover_for_a_fault():
    objective = bp.Objective(output="identity", loss="squared")
    X = np.linspace(0, 3, 50)[:, None] ** np.arange(1, 5)
    A, Y = n.with_ones(X), np.sin(X[:, :1])
    theta = np.linalg.lstsq(A, Y)[0].T
    J = (theta @ (A.T @ A) @ theta.T - 2 * theta @ (A.T @ Y) + Y.T @ Y) / 100
    nearby = J + 4 * np.finfo(float).eps * (abs(theta) @ A.T @ A @ abs(theta).T) / 100
    assert "expanded-squares" in causes(bp.compare(nearby, None, [theta], X, Y, 0, objective))
    assert bp.compare(2 * J, None, [theta], X, Y, 0, objective).verdict == "fail"
