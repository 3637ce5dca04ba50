import json
import sys

import pytest

from backproof.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs the command in an empty folder, and gives its status and its text or JSON."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["backproof", *arguments])
        with pytest.raises(SystemExit) as exit:
            main()
        output = capfd.readouterr()
        text = json.loads(output.out) if "--json" in arguments else output.out + output.err
        return exit.value.code, text

    return run
