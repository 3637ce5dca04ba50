"""The committed kernels are what the derivation gives, and follow it when it changes."""

import os
import shutil
import subprocess
import sys

import pytest

from derivations import losses, network
from derivations.symbols import h, w, y
from numeric.kernels import Kernels
from numeric.objective import Objective
from numeric.regeneration import GENERATED, regenerate
from tests.support.plain_network import assert_follows, random_problem


def test_the_committed_files_are_up_to_date():
    diffs = "".join(f"{d.name} is {d.state}\n{d.diff}" for d in regenerate(check=True))
    assert not diffs, f"{diffs}\nRun `backproof generate`."


def test_every_file_says_that_it_is_generated():
    assert {path.read_text()[:16] for path in GENERATED.glob("*.py")} == {"# Generated from"}


@pytest.mark.slow
def test_stale_missing_and_orphaned_files(tmp_path):
    folder = shutil.copytree(GENERATED, tmp_path / "generated")
    layer = folder / "layer.py"
    layer.write_text(layer.read_text().replace("transposed(W)", "W"))
    (folder / "catalogue.py").unlink()
    (folder / "old.py").write_bytes(b"\xff")

    found = regenerate(folder, check=True)
    states = [("catalogue.py", "missing"), ("layer.py", "stale"), ("old.py", "orphaned")]
    assert [(difference.name, difference.state) for difference in found] == states
    assert "\n+    multiply(out, real(1), transposed(W), D" in found[1].diff

    assert regenerate(folder) == found  # so the check changed nothing
    assert contents(folder) == contents(GENERATED)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.py")}


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "ground_types"), [("1", "python"), ("2", "flint")])
def test_the_same_bytes_in_any_process(seed, ground_types, tmp_path):
    script = (
        "import sys, pathlib, numeric.regeneration as r; r.regenerate(pathlib.Path(sys.argv[1]))"
    )
    environment = {**os.environ, "PYTHONHASHSEED": seed, "SYMPY_GROUND_TYPES": ground_types}
    subprocess.run([sys.executable, "-c", script, tmp_path], env=environment, check=True)
    assert contents(tmp_path) == contents(GENERATED)


def assert_regenerated_kernels_follow(folder, objective=None, **definition):
    regenerate(folder)
    problem = random_problem((3, 5, 4, 2), 11)
    result = Kernels(folder).loss_and_grad(*problem, 0.7, objective)
    assert_follows(result, *problem, 0.7, **definition)
    with pytest.raises(AssertionError):
        assert_follows(
            Kernels().loss_and_grad(*problem, 0.7, objective), *problem, 0.7, **definition
        )


@pytest.mark.slow
def test_a_changed_loss(tmp_path, monkeypatch):
    monkeypatch.setitem(losses.LOSSES, "squared", (h - y) ** 4 + h * y)
    assert_regenerated_kernels_follow(
        tmp_path, Objective(loss="squared"), cost=lambda h, y: (h - y) ** 4 + h * y
    )


@pytest.mark.slow
def test_a_penalty_of_fourth_powers(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "PENALTY", w**4)
    assert_regenerated_kernels_follow(tmp_path, power=4)


@pytest.mark.slow
def test_a_layer_with_its_sum_doubled(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "LAYER", 2 * network.LAYER)
    assert_regenerated_kernels_follow(tmp_path, gain=2)
