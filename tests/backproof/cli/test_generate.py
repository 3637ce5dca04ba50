import json
import shutil

import pytest
import typer
from typer.testing import CliRunner

from backproof.cli.generate import generate
from numeric import regeneration


@pytest.fixture
def folder(tmp_path, monkeypatch):
    copy = shutil.copytree(regeneration.GENERATED, tmp_path / "generated")
    monkeypatch.setattr(regeneration, "GENERATED", copy)
    return copy


def run(*arguments):
    app = typer.Typer()
    app.command()(generate)
    return CliRunner().invoke(app, arguments)


@pytest.mark.slow
def test_check_fails_until_the_files_are_regenerated(folder):
    (folder / "old.py").write_text("x = 1\n")
    result = run("--check")
    assert result.exit_code == 1
    assert all(text in result.stdout for text in ("old.py is orphaned", "\n-x = 1\n", "Run `"))

    document = json.loads(run("--check", "--json").stdout)
    assert (document["format"], document["up_to_date"]) == (1, False)
    assert [(file["name"], file["state"]) for file in document["files"]] == [("old.py", "orphaned")]

    assert "Removed old.py" in run().stdout
    assert run("--check").exit_code == 0
