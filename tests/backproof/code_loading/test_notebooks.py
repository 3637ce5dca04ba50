import json
import os
import subprocess
import sys
import traceback

import nbformat
import pytest
from typer.testing import CliRunner

from backproof.cli import app
from backproof.code_loading import load
from backproof.code_loading.sources import read_blocks
from derivations.errors import InputError

OLD, NEW = "def f():\n    return 5\n", "def f():\n    return 6\n"


@pytest.fixture
def save(tmp_path):
    def save(*sources):
        cells = list(map(nbformat.v4.new_code_cell, sources))
        nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "a.ipynb")
        return str(tmp_path / "a.ipynb")

    return save


# After IPython has run each of these, f() is 6.
SIX = {
    "writefile": [NEW, "%%writefile reference.py\n" + OLD],
    "lambda": ["f = lambda: 6", "%%writefile reference.py\n" + OLD],
    "timeit": [NEW, "%%timeit -n1 -r1\n" + OLD],
    "switched off": [NEW, "%%script false --no-raise-error\n" + OLD],
    "shell script": [NEW, "%%writefile run.sh\necho `date`\nprint it\n"],
    "stacked": [OLD, "\n%%capture out\n%%time\n" + NEW],
    "prun": [OLD, "%%prun -q\n" + NEW],
    "continued": ["!echo numpy \\\n    scipy\n" + NEW],
    "apostrophe": [OLD, "!echo \"don't (\"\n%env A=it's\n" + NEW],
    "timed value": ["A = 5", "A = %time 13 % 7\ndef f(): return A"],
    "prompts": [OLD, ">>> def f():\n...     return 6\n"],
    "modulo": ["!echo\nA = (13\n% 7)\ndef f(): return A"],
    "string": ["!echo\nA = '''\n!abc\n'''\ndef f(): return len(A)"],
    "imported": ["%%writefile part.py\n" + NEW, OLD, "from part import f"],
    "module": ["%%writefile part.py\n" + OLD, "import part\ndef f(): return part.f() + 1"],
    "run": [OLD, "%%writefile part.py\n" + NEW, "%run part.py"],
    "rewritten": [
        "%%file p.py\nA = 1",
        "%%file p.py\nB = 6",
        "A = 6\nfrom p import *\nf = lambda: A",
    ],
    "appended": ["%%file p.py\nA = 6", "%%file -a p.py\ndef f(): return A", OLD, "from p import f"],
}


@pytest.mark.parametrize("name", SIX)
def test_the_definition_that_counts_is_the_one_in_the_kernel(save, tmp_path, name):
    assert load(save(*SIX[name]) + ":f").value() == 6
    assert [path.name for path in tmp_path.iterdir()] == ["a.ipynb"]


KERNEL = """
import json, os, sys
from IPython.core.interactiveshell import InteractiveShell
sys.dont_write_bytecode = True
shell = InteractiveShell.instance()
for name, cells in json.load(sys.stdin).items():
    os.mkdir(name), os.chdir(name), sys.path.insert(0, os.getcwd()), shell.reset()
    sys.modules.pop("part", None), sys.modules.pop("p", None)
    for cell in cells:
        shell.run_cell(cell)
    assert shell.user_ns["f"]() == 6, name
    os.chdir("..")
"""


@pytest.mark.slow
def test_ipython_agrees(tmp_path):
    environment = os.environ | {"IPYTHONDIR": str(tmp_path / "profile")}
    command, cells = [sys.executable, "-c", KERNEL], json.dumps(SIX).encode()
    subprocess.run(command, input=cells, cwd=tmp_path, env=environment, check=True)


RIGHT = """import numpy as np
def cost(thetas, X, Y, lam):
    A = np.c_[np.ones(len(X)), X]
    z, weights = A @ thetas[0].T, thetas[0] * (np.arange(A.shape[1]) > 0)
    total = np.sum(np.logaddexp(0, z) - Y * z) + lam / 2 * np.sum(weights**2)
    errors = np.exp(-np.logaddexp(0, -z)) - Y
    return total / len(X), [(errors.T @ A + lam * weights) / len(X)]
"""
WRONG = RIGHT.replace("lam * weights", "2 * lam * weights")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("verdict", "cells"),
    [
        ("fail", [WRONG, "%%writefile reference.py\n" + RIGHT]),
        ("fail", [WRONG, "%%writefile reference.py\n" + RIGHT.replace("cost", "cost_function")]),
        ("fail", [RIGHT, "%%memit\n" + WRONG]),
        ("fail", ["%%writefile net.py\n" + WRONG, "from net import cost"]),
        ("pass", ["!pip install numpy \\\n    scipy\n" + RIGHT]),
        ("pass", [RIGHT, "%%writefile run.sh\necho `date`\n"]),
    ],
    ids=["written", "written by another name", "memit", "only written", "continued", "shell"],
)
def test_the_verdict_is_on_the_code_that_the_notebook_runs(save, verdict, cells):
    result = CliRunner().invoke(app, ["check", save(*cells), "--as", "native,depth=1", "--json"])
    assert f'"verdict": "{verdict}"' in result.stdout


def test_an_unknown_magic_may_not_hide_a_newer_definition(save):
    with pytest.raises(InputError, match=r"Cell 2 .*%%add_to .*replace the earlier f"):
        load(save("class C:\n    def f(): pass", "%%add_to C\n" + NEW))
    loaded = load(save(OLD, "%%cython\n" + OLD, NEW) + ":f")
    assert loaded.value() == 6
    assert "Cell 2 of a.ipynb was left out" in loaded.notes[0]


def test_a_notebook_that_only_writes_files_is_their_code(save):
    assert load(save("%%writefile net.py\n" + NEW, "!python net.py")).value.f() == 6
    with pytest.raises(InputError, match=r"writes a\.py and b\.py, and both define f"):
        load(save("%%writefile a.py\n" + OLD, "%%writefile b.py\n" + NEW))


def test_a_written_file_replaces_the_one_on_disk(save, tmp_path):
    (tmp_path / "part.py").write_text(OLD)
    assert load(save("%%writefile part.py\n" + NEW, OLD, "from part import f") + ":f").value() == 6
    assert (tmp_path / "part.py").read_text() == OLD


def test_a_value_from_the_shell_is_absent_and_not_stale(save):
    with pytest.raises(NameError, match="A is set at cell 2"):
        load(save("A = 5", "A = !echo 6\ndef f(): return A") + ":f").value()


def test_lines_keep_their_numbers(save):
    function = load(save("\n%%time\n!echo a \\\n  b\ndef f():\n    return 1 / 0") + ":f").value
    with pytest.raises(ZeroDivisionError) as caught:
        function()
    frame = traceback.extract_tb(caught.tb)[-1]
    assert (frame.lineno, frame.line) == (6, "return 1 / 0")


@pytest.mark.parametrize(
    "text",
    [
        f"pip install numpy\n%matplotlib inline\n!ls \\\n  -l\n{NEW}",
        f"{OLD}get_ipython().run_cell_magic('time', '', {NEW!r})",
    ],
)
def test_an_exported_notebook_keeps_its_meaning(tmp_path, text):
    (tmp_path / "a.py").write_text(text)
    assert load(f"{tmp_path}/a.py:f").value() == 6


def test_a_stray_operator_is_not_taken_for_a_magic(save):
    with pytest.raises(InputError, match=r"not valid Python \(line 3"):
        load(save("def f(m):\n    J = 6\n    /m\n    return J"))


def test_a_notebook_in_format_3_is_read(tmp_path):
    sheet = nbformat.v3.new_worksheet(cells=[nbformat.v3.new_code_cell(NEW)])
    text = nbformat.v3.writes_json(nbformat.v3.new_notebook(name="a", worksheets=[sheet]))
    (tmp_path / "a.ipynb").write_text(text)
    assert load(f"{tmp_path}/a.ipynb:f").value() == 6


@pytest.mark.slow
def test_a_cell_of_endless_magics_is_left_out(tmp_path):
    cells = [{"cell_type": "code", "source": ["!ls\n"] * count} for count in (200, 201)]
    (tmp_path / "a.ipynb").write_text(json.dumps({"cells": cells}))
    blocks, notes = read_blocks(tmp_path / "a.ipynb")
    assert [block.cell for block in blocks] == [1]
    assert "over 200 magics" in notes[0]
