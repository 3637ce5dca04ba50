"""The suite's own rules, tried on a small suite in a scratch folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SKIPS = {
    "test": "import pytest\ndef test_it(): pytest.skip('absent')\n",
    "module": "import pytest\npytest.importorskip('absent')\n",
}


def run_suite(folder, source, ci):
    suite = folder / "tests"
    suite.mkdir()
    shutil.copy(Path(__file__).with_name("conftest.py"), suite)
    (suite / "test_skips.py").write_text(source)
    (suite / "test_runs.py").write_text(
        "from hypothesis import given, strategies as st\n"
        "@given(st.integers())\ndef test_it(n): assert n == n\n"
    )
    env = {name: value for name, value in os.environ.items() if "HYPOTHESIS" not in name}
    command = [sys.executable, "-m", "pytest", "-q", "tests"]
    return subprocess.run(command, cwd=folder, env=env | {"CI": ci}, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("skipped", SKIPS)
def test_a_skip_fails_under_ci(tmp_path, skipped):
    run = run_suite(tmp_path, SKIPS[skipped], ci="true")
    assert run.returncode != 0
    assert "No test may be skipped under CI" in run.stdout


@pytest.mark.slow
def test_a_skip_passes_elsewhere_and_hypothesis_leaves_no_folder(tmp_path):
    run = run_suite(tmp_path, SKIPS["test"], ci="")
    assert run.returncode == 0
    assert not list(tmp_path.rglob(".hypothesis"))
