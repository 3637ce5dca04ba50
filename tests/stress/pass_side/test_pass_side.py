import json
from itertools import islice

import pytest

from tests.stress.pass_side import checkers, mutants, trials, truth
from tests.stress.pass_side.__main__ import main


def first(group):
    drawn = islice(mutants.sequence(), 200)
    return next(m for m in drawn if m.kind == "operator" and truth.classify(m)[0] == group)


@pytest.mark.slow
@pytest.mark.parametrize("start", [0, 15, 30, 45])
def test_no_mutant_gets_a_wrong_verdict(start, tmp_path, capsys):
    log = tmp_path / "log"
    assert main([f"--start={start}", "--mutants=15", f"--log={log}"]) == 0, capsys.readouterr().out
    classes = {json.loads(line)["class"] for line in log.read_text().splitlines()}
    assert classes >= {truth.CHANGED, truth.UNCHANGED}


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("file", mutants.DRIVERS)
def test_each_original_gives_the_textbook_answers(file):
    tree = truth.exact(mutants.original(file))
    assert truth.allowed_reading(file, tree, {})


@pytest.mark.slow
def test_a_checker_that_passes_everything_is_caught(monkeypatch):
    def lenient(path):
        return {"status": 0, "verdict": "pass", "said": []}

    mutant = first(truth.CHANGED)
    assert trials.defect(trials.run(mutant)) is None
    monkeypatch.setattr(checkers, "quick", lenient)
    monkeypatch.setattr(checkers, "command", lenient)
    assert trials.defect(trials.run(mutant)) == trials.ESCAPE
