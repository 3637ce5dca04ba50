import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import backproof as bp
from tests.support import networks as n


def kinds(report):
    return [finding.kind for finding in report.findings]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("f", [n.textbook, n.stable])
@pytest.mark.parametrize("seed", range(20))
def test_right_code_never_fails(f, dtype, seed):
    report = bp.check(n.in_float32(f) if dtype == "float32" else f, seed=seed)
    assert report.dtype == dtype
    assert report.verdict == ("pass" if f is n.stable else "warn"), str(report)
    assert set(kinds(report)) <= {"unstable", "imprecise"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("f", "fault", "verdict"),
    [(n.stable, 1e-10, "warn"), (n.stable, 1e-4, "fail"), (n.in_float32(n.stable), 1e-2, "fail")],
)
def test_a_slightly_wrong_gradient_shows(f, fault, verdict):
    assert bp.check(n.altered(f, grad=lambda g: g * (1 + fault))).verdict == verdict


def test_a_fault_of_the_stated_sensitivity_shows():
    f = n.in_float32(n.stable)
    factor = 1 + bp.check(f).sensitivity
    assert factor < 1 + 1e-5
    assert bp.check(n.altered(f, loss=lambda J: J * factor)).verdict == "fail"
    assert bp.check(n.altered(f, grad=lambda g: g * factor)).verdict == "fail"


HUBER = bp.Objective("relu", "identity", "(h - y)**2/2 if abs(h - y) < 1 else abs(h - y) - 1/2")
SOFTSIGN = bp.Objective("softsign", "softsign", "absolute", "mean-all")
SOFTMAX = bp.Objective("tanh", "softmax", reduction="sum", penalize_bias=True)
UNPENALISED = bp.Objective("relu", penalty="0")


def huber(h, y):
    return np.where(abs(h - y) < 1, (h - y) ** 2 / 2, abs(h - y) - 0.5), np.clip(h - y, -1, 1)


STYLES = {
    "pure-python": (n.pure_python, None, None),
    "quotient": (n.quotient, None, None),
    "float16": (n.stable, None, "float16"),
    "slope-from-output": (n.network(SOFTSIGN), SOFTSIGN, "float32"),
    "unshifted-softmax": (n.network(SOFTMAX), SOFTMAX, None),
    "half-at-kink": (n.network(UNPENALISED, n.relu(0.5), factor=lambda *_: 0), UNPENALISED, None),
    "expression": (n.network(HUBER, n.relu(1), huber), HUBER, None),
}


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
def test_an_honest_style_raises_no_alarm(style):
    f, objective, dtype = STYLES[style]
    report = bp.check(f, objective, dtype=dtype)
    assert report.verdict in ("pass", "warn"), str(report)
    assert "approximate" not in kinds(report)


def when_saturated(change):
    def f(thetas, X, Y, lam):
        answer = n.stable(thetas, X, Y, lam)
        return change(*answer) if abs(n.forward(thetas, X)[1]).max() > 30 else answer

    return f


FAULTS = {
    "another-loss": n.network(bp.Objective(loss="squared")),
    "nan-on-ordinary-input": lambda *a: (n.stable(*a)[0] * a[3] / a[3], n.stable(*a)[1]),
    "negated-loss-at-saturation": when_saturated(lambda J, grads: (-J, grads)),
    "negated-gradient-at-saturation": when_saturated(lambda J, grads: (J, [-g for g in grads])),
    "drops-samples": lambda t, X, Y, lam: n.stable(t, X[:128], Y[:128], lam),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails(fault):
    report = bp.check(FAULTS[fault])
    assert (report.verdict, kinds(report)) == ("fail", ["wrong"])


def test_writing_to_an_input_fails():
    def f(thetas, X, Y, lam):
        answer = n.stable(thetas, X, Y, lam)
        thetas[0][:, 0] = 0
        return answer

    report = bp.check(f)
    assert (report.verdict, kinds(report)[-1]) == ("fail", "side-effect")
    assert "thetas[0]" in report.findings[-1].message


def test_an_error_comes_with_its_smallest_input_and_no_soft_findings():
    def f(thetas, X, Y, lam):
        if len(X) > 4:
            raise IndexError("too many")
        return n.textbook(thetas, X, Y, lam)

    report = bp.check(f)
    assert (report.verdict, report.findings) == ("error", ())
    assert "IndexError: too many" in report.error
    assert (report.error_input.m, report.error_input.sizes) == (5, (1, 1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("f", "reason"),
    [
        (lambda *a: None, "the pair"),
        (n.altered(n.stable, grad=np.ravel), "Wrong shape"),
        (lambda *a: n.stable(*a) if len(a[0]) == 1 else (n.stable(*a)[0], None), "some inputs"),
    ],
)
def test_a_malformed_answer_is_an_error(f, reason):
    report = bp.check(f)
    assert report.verdict == "error"
    assert reason in report.error


@pytest.mark.parametrize(
    "options", [{"f": 3}, {"objective": "relu"}, {"dtype": "int8"}, {"seed": -1}]
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(bp.InputError):
        bp.check(**{"f": n.stable} | options)


@pytest.mark.slow
def test_a_passing_check_loads_no_numba_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.delenv("HYPOTHESIS_STORAGE_DIRECTORY")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
    script = (
        "import sys, backproof; from tests.support.networks import stable\n"
        "print(backproof.check(stable).verdict, 'numba' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output == "pass False\n"
    assert not list(tmp_path.iterdir())
