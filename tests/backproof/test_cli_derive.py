import json
import re
import shutil
import subprocess

import pytest
import sympy as sp
from typer.testing import CliRunner

from backproof.cli import app
from derivations import network
from derivations.activations import ACTIVATIONS
from derivations.errors import InputError
from derivations.symbols import w

FLAGS = [
    [],
    ["--output", "softmax", "--loss", "absolute", "--penalize-bias"],
    ["--hidden", "max(t, 0)**2", "--output", "mish", "--loss", "log(cosh(h - y))"],
    ["--loss", "absolute", "--reduction", "sum", "--penalty", "0"],
    *(["--hidden", name] for name in ACTIVATIONS),
]


def derive(*flags):
    return CliRunner().invoke(app, ["derive", *flags], catch_exceptions=False).stdout


def equations(*flags):
    sections = json.loads(derive("--json", *flags))["sections"]
    return [equation for section in sections for equation in section["equations"]]


def texts(*flags):
    return {equation["text"] for equation in equations(*flags)}


@pytest.mark.slow
def test_the_textbook_equations_come_out():
    numbers = [equation["number"] for equation in equations() if equation["number"]]
    assert numbers == ["1", "2", "3", "4", "5", "5'", "5''", "5'''", "5''''"]
    assert texts() >= {
        "delta = h - y",
        "dJ/dz = delta/m",
        "dR/dw = lam*w/m",
        "dJ/dW = D*A^T + R_W",
        "dJ/db = D*ones^T",
        "dJ/dA = W^T*D",
    }


@pytest.mark.slow
def test_each_flag_reaches_the_equations():
    assert "drho/dt = 3*t^2" in texts("--hidden", "t**3")
    assert "delta = P*h - y" in texts("--output", "softmax")
    assert "dcost/dh = h - y" in texts("--loss", "squared")
    assert "dJ/dz = delta/(K*m)" in texts("--reduction", "mean-all")
    assert "dR/dw = 2*lam*w" in texts("--penalty", "lam")
    assert "dJ/db = D*ones^T + R_b" in texts("--penalize-bias")


def test_the_equations_follow_the_definitions(monkeypatch):
    monkeypatch.setattr(network, "PENALTY", w**4)
    monkeypatch.setattr(network, "LAYER", sp.expand(2 * network.LAYER))
    assert texts() >= {"dR/dw = 2*lam*w^3/m", "dJ/dA = 2*W^T*D"}


@pytest.mark.slow
@pytest.mark.parametrize("flags", FLAGS, ids=" ".join)
def test_text_fits_80_columns_and_latex_is_balanced(flags):
    text, latex = derive(*flags), derive("--latex", *flags)
    assert max(map(len, text.splitlines())) <= 80
    assert "Piecewise" not in text and "Derivative" not in text
    assert latex.count("{") == latex.count("}")
    assert latex.count(r"\left") == latex.count(r"\right")
    prose, rows = (" ".join(re.split(r"\\\w+{align\*}", latex)[at::2]) for at in (0, 1))
    assert all("&" in line for line in rows.splitlines() if line.strip())
    assert not re.search(r"[_^|&%]", re.sub(r"\$.*?\$", "", prose))


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'relu'"):
        derive("--hidden", "rellu")


def test_no_line_breaks_inside_an_entry():
    assert all(line.count("[") == line.count("]") for line in derive().splitlines())


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_within_the_margins(tmp_path):
    body = "".join(derive("--latex", *flags) for flags in FLAGS[:2])
    preamble = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    (tmp_path / "all.tex").write_text(preamble + body + r"\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "all.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Overfull \\hbox" not in log
