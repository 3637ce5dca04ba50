import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest

from backproof import InputError
from tests.stress.lines import checker, truth
from tests.stress.lines.__main__ import main
from tests.stress.lines.edits import EDITS, Mutant, all_mutants
from tests.stress.lines.planting import plant
from tests.stress.lines.programs import FOLDER, PROGRAMS
from tests.stress.lines.truth import BROKEN, FAULTY, HARMLESS

BY_FILE = {program.file: program for program in PROGRAMS}
QUICK = ["--only=script_sigmoid", "--count=4"]


def result(verdict, path, *findings):
    places = ([{"file": str(path), "line": line} for line in lines] for lines in findings)
    return {"verdict": verdict, "findings": [{"lines": lines} for lines in places]}


def changed_lines(path):
    texts = (file.read_text().splitlines() for file in (path, FOLDER / path.name))
    return [n for n, (a, b) in enumerate(zip(*texts, strict=True), 1) if a != b]


@pytest.fixture
def fake(monkeypatch, tmp_path):
    """Replace backproof with one that reports the `decoys`, and then the line that differs."""
    monkeypatch.setattr(checker, "preload", lambda: None)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def install(decoys=(), faulty="fail", right="pass"):
        def results_of(path, run):
            assert run == path.name.startswith("script_")
            lines = changed_lines(path)
            return [result(faulty, path, decoys, lines) if lines else result(right, path)]

        monkeypatch.setattr(checker, "results_of", results_of)

    return install


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("layers.py", "self.x <= 0", "self.x < 0", HARMLESS),
        ("layers.py", "self.x <= 0", "self.x >= 0", FAULTY),
        ("layers.py", "return dy * slope", "return 2 * dy * slope", FAULTY),
        ("layers.py", "dout @ self.W.T", "dout @ self.W", BROKEN),
        ("stepping_layers.py", "rate * weights_gradient", "weights_gradient", FAULTY),
        ("script_sigmoid.py", "y - output", "output - y", FAULTY),
        ("script_sigmoid.py", " * sigmoid_derivative(output)", "", HARMLESS),
        ("script_sigmoid.py", " * sigmoid_derivative(hidden)", "", FAULTY),
        ("script_softmax.py", "dW1 += reg * W1", "dW1 -= reg * W1", FAULTY),
        ("script_momentum.py", "g / len(batch)", "g", HARMLESS),
        ("script_momentum.py", "mu * self.velocities[k]", "self.velocities[k]", HARMLESS),
        ("script_momentum.py", "grad_b[k] += delta", "grad_b[k] = delta", FAULTY),
        ("script_adam.py", "+ eps", "+ lr", HARMLESS),
        ("script_adam.py", "-= lr", "-= -lr", FAULTY),
        ("script_adam.py", " / (np.sqrt(v_hat) + eps)", "", HARMLESS),
        ("script_adam.py", "m_hat / (", "m_hat * (", FAULTY),
        ("script_adam.py", "dz1.sum", "dz2.sum", FAULTY),
        ("script_char_rnn.py", "-5, 5", "-0.1, 0.1", HARMLESS),
        ("script_char_rnn.py", "-5, 5", "5, 5", FAULTY),
        ("script_char_rnn.py", " / np.sqrt(square + 1e-8)", "", HARMLESS),
        ("script_char_rnn.py", "W.T @ dz", "W @ dz", FAULTY),
        ("script_lists.py", "RATE * out_delta[k] * hidden[j]", "out_delta[epoch]", BROKEN),
    ],
)
def test_only_true_faults_count(file, old, new, expected):
    program = BY_FILE[file]
    ((line, text),) = ((n, t) for n, t in enumerate(program.source.splitlines(), 1) if old in t)
    assert truth.classify(Mutant(program, line, "", text.replace(old, new))) == expected


def test_an_edit_stays_on_one_line_of_the_backward_pass():
    program = BY_FILE["script_softmax.py"]
    mutants = all_mutants(program)
    assert {mutant.kind for mutant in mutants} == set(EDITS)
    assert {mutant.line for mutant in mutants} <= program.lines(program.backward)
    assert {mutant.source.count("\n") for mutant in mutants} == {program.source.count("\n")}


def test_faults_are_spread_evenly_and_follow_from_the_seed():
    programs = [BY_FILE["stepping_layers.py"], BY_FILE["network_class.py"]]
    mutants = plant(programs, 8, seed=0)
    assert Counter(mutant.program for mutant in set(mutants)) == dict.fromkeys(programs, 4)
    assert plant(programs, 4, seed=0) == mutants[:4] != plant(programs, 4, seed=1)


@pytest.mark.parametrize(
    ("decoys", "status", "shares"),
    [
        ((), 0, "100.0% (target 85%), and first for 100.0%"),
        ((1, 2, 1), 0, "100.0% (target 85%), and first for 0.0%"),
        ((1, 2, 3), 1, " 0.0% (target 85%), and first for 0.0%"),
    ],
)
def test_the_first_three_distinct_lines_count(decoys, status, shares, fake, capsys, tmp_path):
    fake(decoys)
    assert main(QUICK) == status
    assert shares in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_misses_are_shown_and_their_files_kept(fake, capsys, tmp_path):
    fake(decoys=(1, 2, 3))
    main([*QUICK, "--show"])
    printed, kept = capsys.readouterr().out, list(tmp_path.rglob("*.py"))
    assert printed.count("Miss: script_sigmoid.py") == len(kept) == 4
    assert all(f"backproof check --run {path}" in printed for path in kept)


def test_false_passes_are_listed(fake, capsys):
    fake(faulty="warn")
    main(QUICK)
    assert capsys.readouterr().out.count("False pass: script_sigmoid.py") == 4


def test_a_right_program_must_be_accepted(fake, capsys):
    fake(right="undecided")
    assert main(QUICK) == 1
    assert "Right program script_sigmoid.py: undecided" in capsys.readouterr().out


def test_each_check_ends_in_an_answer(monkeypatch):
    def results_of(path, run):
        match path.name:
            case "timeout":
                time.sleep(60)
            case "refused":
                raise InputError("Nothing was found.")
            case "raises":
                raise KeyError("lines")
            case "dies":
                os._exit(1)
        return [result("warn", "other.py", [7]), result("fail", path, [7, 8], [7])]

    monkeypatch.setattr(checker, "results_of", results_of)
    names = "timeout", "refused", "raises", "dies", "layers"
    found = checker.answers([(Path(name), False) for name in names], seconds=1)
    assert [a.verdict for a in found] == ["timeout", "refused", "crash", "crash", "fail"]
    assert found[-1].lines == ("other.py:7", 7, 8)


@pytest.mark.slow
def test_backproof_names_the_planted_lines(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert main(["--count=20", "--show"]) == 0, capsys.readouterr().out
