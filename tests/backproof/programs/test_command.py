"""The flags of `backproof check` for code as it is written, and the way between its two routes."""

import json
from pathlib import Path

import pytest

from tests.support.course_networks import CS231N

ROOT = Path(__file__).parents[3]
FILES = ROOT / "tests/as_written"


@pytest.mark.slow
def test_a_script_runs_only_with_the_flag(run):
    script = str(ROOT / "examples/training_script.py")
    status, text = run("check", script)
    assert (status, "--run" in text) == (2, True)
    status, document = run("check", "--run", script, "--json", "--save", "found")
    (result,) = document["results"]
    lines = Path(script).read_text().splitlines()
    blamed = [lines[f["lines"][0]["line"] - 1].split()[0] for f in result["findings"]]
    assert (status, blamed) == (1, ["top", "low"])
    assert result["findings"][0]["lines"][0]["file"] == script


@pytest.mark.slow
def test_a_notebook_is_run_and_its_cell_is_named(run):
    head, _, loop = (ROOT / "examples/training_script.py").read_text().partition("for epoch")
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [
        cell | {"source": text} for text in ("%matplotlib inline\n" + head, f"for epoch{loop}")
    ]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    Path("train.ipynb").write_text(json.dumps(notebook))
    status, text = run("check", "--run", "train.ipynb")
    assert (status, "cell 2" in text, "| top = out - y" in text) == (1, True, True)


@pytest.mark.slow
def test_layers_are_listed_one_by_one(run):
    status, document = run("check", str(FILES / "layer_classes.py"), "--json")
    verdicts = {r["target"].rpartition(":")[2]: r["verdict"] for r in document["results"]}
    assert (status, verdicts) == (1, {"Affine": "fail", "Logistic": "pass"})
    assert run("check", f"{FILES / 'layer_classes.py'}:Logistic")[0] == 0


@pytest.mark.slow
def test_a_presets_finding_points_to_the_line(run):
    Path("net.py").write_text("import numpy as np" + CS231N.replace(" * (H > 0)", "  # no slope"))
    status, document = run("check", "net.py", "--json")
    (result,) = document["results"]
    assert (status, bool(result["objective"])) == (1, True)
    lines = Path("net.py").read_text().splitlines()
    assert "no slope" in lines[result["findings"][0]["lines"][0]["line"] - 1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--inputs", "4 by 3"], "cannot read '4by3'"),
        (["--inputs", "999x999"], "over 100,000 entries"),
        (["--against", "layernorm"], "layer_norm"),
        (["--run", "--inputs", "3"], "--run does not go with --inputs"),
        (["--run", "--as", "ex4"], "--run does not go with --as"),
        (["--run", "."], "no folder"),
    ],
)
def test_bad_flags_are_refused_before_anything_runs(run, flags, message):
    Path("a.py").write_text("")
    Path("b.py").write_text("")
    status, text = run("check", "a.py", *flags)
    assert (status, message in " ".join(text.split())) == (2, True)


@pytest.mark.slow
def test_a_right_step_does_not_clear_a_loss_that_a_preset_finds_broken(run):
    text = (ROOT / "tests/corpus/nielsen/network2.py").read_text()
    head, line, rest = text.partition("def total_cost(")
    signature, _, body = rest.partition("\n")
    Path("net.py").write_text(f"{head}{line}{signature}\n        assert False\n{body}")
    status, output = run("check", "net.py")
    assert (status, "total_cost" in output) == (2, True)


@pytest.mark.slow
def test_a_network_that_raises_is_not_cleared_by_a_call_that_leaves_a_gradient_out(run):
    """With one hidden unit the wrong term broadcasts, and W2's gradient then fits no parameter."""
    text = (ROOT / "tests/corpus/cs231n/fast_net.py").read_text()
    Path("net.py").write_text(text.replace("reg * W2", "reg * X"))
    status, output = run("check", "net.py")
    assert (status, "could not be broadcast" in " ".join(output.split())) == (2, True)
