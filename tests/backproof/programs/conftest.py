import math
import textwrap
import time

import pytest

from backproof.operations.layers import layer
from backproof.programs.checking import check_file
from backproof.programs.flags import read_inputs
from backproof.programs.running import check_script


def _saved(folder, text, edits):
    text = textwrap.dedent(text)
    for old, new in edits:
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    path = folder / "code.py"
    path.write_text(f"import numpy as np\n{text}")
    return str(path)


@pytest.fixture
def traced(tmp_path):
    """The reports on a file, by the names of its parts. Each edit is (old text, new text)."""

    def traced(text, *edits, inputs=None, against=None, **stated):
        path = _saved(tmp_path, text, edits)
        found = check_file(
            path, stated, 0, read_inputs(inputs), against and layer(against), math.inf
        )
        return {report.target.removeprefix(path).lstrip(":"): report for report in found.reports}

    return traced


@pytest.fixture
def ran(tmp_path):
    def ran(text, *edits, seconds=100, **stated):
        return check_script(_saved(tmp_path, text, edits), stated, 0, time.monotonic() + seconds)

    return ran


@pytest.fixture
def blamed(tmp_path):
    """The code of each finding of a report, with the text of its likeliest line."""

    def blamed(report):
        lines = (tmp_path / "code.py").read_text().splitlines()
        return [
            (f.code, lines[f.lines[0]["line"] - 1].strip() if f.lines else "")
            for f in report.findings
        ]

    return blamed
