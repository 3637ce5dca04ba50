"""Every flag, argument and stored field that takes an expression refuses an explosive one."""

import json
import shlex

import numpy as np
import pytest
from typer.testing import CliRunner

import backproof as bp
from backproof.adapters.protocol.messages import read_greeting
from backproof.cli import app

pytestmark = pytest.mark.parametrize(
    "text", ["9**9**9**9", "(" * 1000 + "1" + ")" * 1000], ids=["tower", "brackets"]
)
REASON = "exponent|must be finite|longer than"
FIELDS = ("hidden", "output", "loss", "penalty")
X, Y, LAYER = np.eye(2), [0, 1], np.ones((1, 3))


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        *(f"{c} --{field}" for c in ("check net.py", "vectors v", "derive") for field in FIELDS),
        "check-function net.py:f --against",
        "activation",
        "rademacher data.npz --radii 1,1 --hidden",
        "train data.npz --out m.npz --hidden",
        "certify linear.npz data.npz --hidden",
    ],
)
def test_on_the_command_line(tmp_path, monkeypatch, line, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text("def f(t): return t")
    np.savez("data.npz", X=X, y=Y)
    np.savez("linear.npz", Theta1=LAYER)
    with pytest.raises(bp.InputError, match=REASON):
        CliRunner().invoke(app, [*shlex.split(line), text], catch_exceptions=False)


def test_in_python(text):
    for call in (
        lambda: bp.check_function(abs, text),
        lambda: bp.certify([LAYER], X, Y, hidden=text),
        lambda: bp.certify({"Theta1": LAYER, "hidden": text}, X, Y),
        lambda: bp.theory.lower_bounds(X, [1, 1], text),
    ):
        with pytest.raises(bp.InputError, match=REASON):
            call()


@pytest.mark.parametrize("field", FIELDS)
def test_in_an_objective(tmp_path, field, text):
    objective = {"objective": {field: text}}
    saved = {"format": 1, "kind": "backproof-counterexample", "thetas": 0, "X": 0, "Y": 0, "lam": 0}
    (tmp_path / "a.json").write_text(json.dumps(saved | objective))
    for call in (
        lambda: bp.Objective(**{field: text}),
        lambda: read_greeting(
            json.dumps({"backproof": 1, "dtype": "float64"} | objective).encode()
        ),
        lambda: CliRunner().invoke(
            app, ["replay", str(tmp_path / "a.json"), "net.py"], catch_exceptions=False
        ),
    ):
        with pytest.raises(bp.InputError, match=REASON):
            call()
