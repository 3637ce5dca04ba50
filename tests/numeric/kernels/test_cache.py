"""The cache of compiled code saves time and never changes a result."""

import os
import subprocess
import sys

import pytest

SMALL_KERNEL = '''
from numeric.kernels.cache import load
module = load("test", """
from numba import njit
@njit("int64(int64)", cache="__file__" in globals())
def double(x):
    return 2 * x
""")
print(module.double(21), "loaded" if module.double.stats.cache_hits else "compiled")
'''


def start(cache, **variables):
    environment = {**os.environ, "BACKPROOF_CACHE_DIR": str(cache), "NUMBA_CACHE_DIR": ""}
    environment |= variables
    command = [sys.executable, "-c", SMALL_KERNEL]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def output(process):
    return process.communicate()[0].split()


@pytest.mark.slow
def test_two_first_runs_at_once_then_damage(tmp_path):
    assert [output(run)[0] for run in [start(tmp_path), start(tmp_path)]] == ["42", "42"]
    output(start(tmp_path))  # either of the two may have discarded the other's unsealed files
    assert output(start(tmp_path)) == ["42", "loaded"]

    (source,), (code,) = tmp_path.rglob("*.py"), tmp_path.rglob("*.nbc")
    source.write_text(source.read_text().replace("2 * x", "3 * x"))
    damaged = bytearray(code.read_bytes())
    damaged[200:300] = bytes(range(100))
    code.write_bytes(damaged)
    assert output(start(tmp_path)) == ["42", "compiled"]
    assert output(start(tmp_path)) == ["42", "loaded"]


@pytest.mark.slow
def test_damage_is_noticed_in_a_folder_that_numba_chose(tmp_path):
    def run():
        return output(start(tmp_path / "ours", NUMBA_CACHE_DIR=str(tmp_path / "numba")))

    assert [run(), run()] == [["42", "compiled"], ["42", "loaded"]]
    (code,) = (tmp_path / "numba").rglob("*.nbc")
    code.write_bytes(code.read_bytes() + b"\0")  # Numba itself would load this
    assert run() == ["42", "compiled"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep caches elsewhere")
def test_a_relative_cache_home_is_ignored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert output(start("", XDG_CACHE_HOME="here", HOME=str(tmp_path / "home")))[0] == "42"
    assert os.listdir() == ["home"]
    assert list(tmp_path.glob("home/.cache/backproof/kernels/*/*.py"))


@pytest.mark.slow
def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert output(start(tmp_path / "file" / "cache")) == ["42", "compiled"]


@pytest.mark.slow
def test_built_in_objectives_load_no_sympy():
    script = """
import sys
from numeric.kernels import loss_and_grad
from numeric.objective import Objective
assert "numba" not in sys.modules
for objective in (None, Objective(hidden="tanh", output="softmax")):
    loss_and_grad([[[0, 1]], [[0, 1], [1, 0]]], [[1]], [[1, 0]], 1, objective)
assert "sympy" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
