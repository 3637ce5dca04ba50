import json
import sys
from fractions import Fraction

import pytest
from typer.testing import CliRunner

from backproof.cli import app
from backproof.plots import figure
from derivations.errors import InputError

BUMP = "tanh(t) + exp(-10**6*(t-50)**2)/100"


def activation(*arguments):
    return CliRunner().invoke(app, ["activation", *map(str, arguments)])


@pytest.mark.parametrize(
    ("rho", "r1", "r2", "code"),
    [
        ("relu", "holds", "holds", 0),
        ("gelu", "refuted", "holds", 1),
        ("t + 2", "holds", "refuted", 1),
        ("max(t, tanh(t))", "undecided", "holds", 2),
        ("log(t)", "refuted", "undecided", 1),
    ],
)
def test_statuses_and_exit(rho, r1, r2, code):
    run = activation(rho, "--json")
    document = json.loads(run.stdout)
    assert (document["format"], document["r1"], document["r2"], run.exit_code) == (1, r1, r2, code)


def test_json_gives_the_constant_and_exact_points():
    document = json.loads(activation("3*t", "--json").stdout)
    assert (document["lipschitz"], document["rescaling"]) == ([3, 3], 3)
    first, second = map(Fraction, document["witnesses"]["r1"]["points"])
    assert first < second
    assert json.loads(activation("t**2", "--json").stdout)["lipschitz"][1] == "inf"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rho", "phrase"),
    [
        ("gelu", "rho(t) / 1.129 satisfies R-1"),
        ("100*t", "100 exactly"),
        ("sign(t)", "rho jumps at t = 0"),
        ("log(t)", "undefined"),
        (BUMP, "rho(50) = 1.01"),
    ],
)
def test_text_explains_within_80_columns(rho, phrase):
    text = activation(rho).stdout
    assert phrase in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rho", "name", "start"), [(BUMP, "a.png", b"\x89PNG"), ("log(t)", "a.pdf", b"%PDF")]
)
def test_plot(tmp_path, rho, name, start):
    run = activation(rho, "--json", "--plot", tmp_path / name)
    assert json.loads(run.stdout)["r1"] == "refuted"
    assert (tmp_path / name).read_bytes().startswith(start)


def test_plot_refusals_name_the_mend(tmp_path, monkeypatch):
    assert ".png" in str(activation("relu", "--plot", tmp_path / "a.txt").exception)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    error = activation("relu", "--plot", tmp_path / "a.png").exception
    assert isinstance(error, InputError) and "pip install matplotlib" in str(error)
    assert not list(tmp_path.iterdir())


def test_a_failed_drawing_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a.png").write_text("old")
    with pytest.raises(ZeroDivisionError), figure(path):
        raise ZeroDivisionError
    assert path.read_text() == "old"


def test_a_witness_is_printed_with_the_digits_that_show_it():
    assert "rho(1) = 1.0000000001\n" in activation("hardtanh(t)*(1 + 10**-10)").stdout
    assert "later digits" in activation("tanh(t)*(1 + 10**-30)").stdout
    assert "later digits" not in activation("gelu").stdout
