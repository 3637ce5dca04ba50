import json

import pytest
from typer.testing import CliRunner

from backproof.cli import app
from derivations.errors import InputError

SOURCE = """
import os
import numpy as np

def softplus(t):
    print("noise")
    return np.log1p(np.exp(t))

def slope(t):
    return 1 / (1 + np.exp(t))

def leaves(t):
    os._exit(3)
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "units.py").write_text(SOURCE)
    return tmp_path / "units.py"


def run(target, *flags):
    return CliRunner().invoke(app, ["check-function", str(target), *map(str, flags)])


@pytest.mark.slow
def test_a_wrong_slope_as_json(file):
    done = run(f"{file}:softplus", "--against", "softplus", "--slope", f"{file}:slope", "--json")
    (result,) = json.loads(done.stdout)["results"]
    assert (done.exit_code, result["verdict"]) == (1, "fail")
    assert [finding["code"] for finding in result["findings"]] == ["wrong-slope", "non-finite"]
    assert result["findings"][1]["counterexample"]["got"] == "inf"


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "status"), [((), 0), (("--strict",), 1)])
def test_a_warning_fails_only_when_strict(file, flags, status):
    done = run(f"{file}:softplus", "--against", "softplus", *flags)
    assert (done.exit_code, done.stdout[:4]) == (status, "WARN")


@pytest.mark.slow
def test_plot(tmp_path):
    pytest.importorskip("matplotlib")
    done = run("scipy.special:expit", "--against", "sigmoid", "--plot", tmp_path / "error.png")
    assert done.exit_code == 0
    assert (tmp_path / "error.png").read_bytes().startswith(b"\x89PNG")


def test_a_function_that_ends_its_process_is_an_error(file):
    done = run(f"{file}:leaves", "--against", "relu")
    assert (done.exit_code, done.stdout[:5]) == (2, "ERROR")


def test_a_file_alone_is_refused(file):
    error = run(file, "--against", "relu").exception
    assert isinstance(error, InputError) and "not a function" in str(error)
