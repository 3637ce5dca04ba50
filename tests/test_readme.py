import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
README = (ROOT / "README.md").read_text(encoding="utf-8")


def run(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)


def block(language):
    return re.search(rf"```{language}\n(.*?)```", README, re.DOTALL)[1]


def test_the_diagnosis_shown_is_what_the_command_prints():
    command, shown = block("console").split("\n", 1)
    result = run("-m", *command.removeprefix("$ ").split())
    assert result.returncode == 1
    assert result.stdout.startswith(shown)


def test_the_python_example_passes():
    result = run("-c", block("python"))
    assert (result.returncode, result.stdout[:4]) == (0, "PASS"), result.stderr


def test_the_demo_agrees_with_scikit_learn_and_catches_the_fault():
    pytest.importorskip("sklearn")
    result = run("examples/demo.py")
    assert result.returncode == 0, result.stderr
    assert "PASS" in result.stdout and "bias-penalized" in result.stdout


def test_every_page_is_listed_and_every_link_leads_somewhere():
    pages = sorted(ROOT.glob("docs/*.md"))
    assert [page.name for page in pages if f"docs/{page.name}" not in README] == []
    for page in (ROOT / "README.md", *pages):
        links = re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]*)?\)", page.read_text(encoding="utf-8"))
        assert [link for link in links if not (page.parent / link).exists()] == [], page
