"""The tool kills what a test sees, reports what none sees, and leaves the tree alone."""

import json
import os
import subprocess
import sys

import pytest

from tests.stress.mutation.__main__ import ROOT
from tests.stress.mutation.areas import AREAS, matching
from tests.stress.mutation.mutants import mutants_of, sample

SOURCE = '''
def clip(x: "2 + 2"):
    """Not above 1."""
    if x != x:
        raise ValueError(f"{x + 1}")
    while x > 1:
        x -= 1
    return max(x, 0)
'''
TEST = "from numeric.toy import clip\ndef test_clip():\n    assert clip(3) == {}\n"
SCRIPT = """
import json, sys
from pathlib import Path
from tests.stress.mutation import areas, campaign, mutants, trial
trial.PATIENCE = 1
root, folder, *changes = sys.argv[1:]
area = areas.Area("toy", ("numeric/toy.py",), ("tests/test_toy.py",), 0)
run = campaign.Campaign(Path(root), Path(folder), (area,), 1, 5)
chosen = [each for each in mutants.population(run.snapshot, area) if each.change in changes]
print(json.dumps({each.change: record["verdict"] for each, record in run.run(area, chosen)}))
"""
VERDICTS = {
    "max(x, 0) -> min(x, 0)": "killed",
    "x -= 1 -> pass": "killed",  # by never ending
    "0 -> -1": "survived",
}

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="the tool needs fork")


def run_on_toy(tmp_path, expected):
    root = tmp_path / "toy"
    files = {
        "numeric/__init__.py": "",
        "numeric/toy.py": SOURCE,
        "tests/test_toy.py": TEST.format(expected),
        "pyproject.toml": "",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    command = [sys.executable, "-c", SCRIPT, root, tmp_path / "run", *VERDICTS]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert {name: (root / name).read_text() for name in matching(root, ("**/*.*",))} == files
    return result


@pytest.mark.slow
@needs_fork
def test_a_known_mutant_is_killed_and_a_survivor_reported(tmp_path):
    result = run_on_toy(tmp_path, 1)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == VERDICTS


@needs_fork
def test_nothing_is_killed_by_a_test_that_fails_anyway(tmp_path):
    result = run_on_toy(tmp_path, 2)
    assert not result.stdout and "fails without any mutant" in result.stderr


def test_messages_and_annotations_are_spared_and_keys_outlast_a_move():
    found = list(mutants_of(SOURCE, "toy.py"))
    assert not [each for each in found if " + " in each.change.partition(" -> ")[0].split("(")[0]]
    moved = list(mutants_of("import math\n\n" + SOURCE, "toy.py"))
    assert len({each.key for each in found}) == len(found)
    draws = [[each.key for each in sample(both, AREAS[0], 7)] for both in (found, moved)]
    assert draws[0] == draws[1] != [each.key for each in sample(found, AREAS[0], 8)]


def test_a_template_keeps_its_placeholders():
    template = "def f(x):\n$body\n    return x + $bias\n"
    texts = {each.applied_to(template) for each in mutants_of(template, "f.py.in")}
    assert texts == {template.replace("x + $bias", new) for new in ("x - $bias", "x", "$bias")}


@pytest.mark.parametrize("area", AREAS, ids=lambda area: area.name)
def test_an_area_names_only_files_that_exist(area):
    assert not [each for each in (*area.sources, *area.tests) if not matching(ROOT, (each,))]
