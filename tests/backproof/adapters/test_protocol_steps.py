import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from backproof import InputError
from backproof.adapters.protocol import bind_command, messages
from backproof.networks import checking
from numeric.case import Case
from numeric.rounding import FLOAT32, FLOAT64
from proofs_check.conformance.subject import CandidateError

SOURCE = (Path(__file__).parents[2] / "fixtures/protocol-step-v1.py").read_text()
CASE = Case((np.array([[0.5, 1.0]]),), np.ones((1, 1)), np.ones((1, 1)), 0.0)


def check(*changes):
    source = SOURCE
    for old, new in changes:
        assert old in source
        source = source.replace(old, new)
    with bind_command(shlex.join([sys.executable, "-c", source])) as binding:
        return checking.run(binding, "network")


def answer(reply, precision=FLOAT64):
    return messages.read_answer(reply, CASE, precision).answer(CASE, precision)


def test_a_right_step_passes():
    report = check()
    assert report.verdict == "pass", report
    assert any("read off an update step" in note for note in report.notes)


@pytest.mark.slow
@pytest.mark.parametrize("rate", ["0.001", "0.5", "3"])
def test_a_right_step_in_float32_passes_with_nine_digits(rate):
    digits = ("new.tolist()", "[float('%.9g' % w) for w in new]")
    assert check(("float64", "float32"), ("0.1", rate), digits).verdict == "pass"


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [(" * (1 - a)", ""), ("old - RATE", "old + RATE"), ("old - RATE", "old - 1.001 * RATE")],
)
def test_a_faulty_step_fails(change):
    assert check(change).verdict == "fail"


@pytest.mark.slow
def test_a_tiny_rate_hides_no_fault_behind_a_pass():
    fault = (" * (1 - a)", "")
    assert check(("0.1", "1e-30"), fault).verdict == "fail"  # it shows where a weight is 0
    assert check(("0.1", "1e-320"), fault).verdict == "undecided"


def test_the_updated_weights_need_their_digits():
    with pytest.raises(InputError, match="12 digits of the updated weights"):
        check(("new.tolist()", "[float('%.12g' % w) for w in new]"))


def test_the_slack_covers_a_gradient_that_the_step_rounds_away():
    rate, gradient = np.float32(0.001), np.float32([1e-5, 3.0])
    new = np.float32([0.5, 1.0]) - rate * gradient
    read = answer({"loss": 2, "new": new.tolist(), "rate": 0.001}, FLOAT32)
    assert (read.loss, read.grads[0][0, 0]) == (2, 0)
    assert np.all(abs(read.grads[0] - gradient) <= read.slack[0])
    assert read.slack[0].max() < 1e-3


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ({"new": [0, 0]}, 'needs both "new"'),
        ({"new": [0, 0], "loss": 1}, 'needs both "new"'),
        ({"rate": 1}, 'needs both "new"'),
        ({"new": [0], "rate": 1}, '"new" must be one flat list of 2 numbers'),
        ({"new": 0, "rate": 1, "loss": 1}, '"new" must be one flat list'),
        ({"new": [0, "a"], "rate": 1}, "\"new\" holds 'a'"),
        *(({"new": [0, 0], "rate": r}, '"rate" holds') for r in ("fast", True, [1], 10**400)),
        *(({"new": [0, 0], "rate": r}, "finite number above 0") for r in (0, -1, None, "inf")),
    ],
)
def test_a_bad_step_says_why(reply, words):
    with pytest.raises(CandidateError, match=words):
        answer(reply)


def test_programs_that_use_these_keys_for_something_else_keep_working():
    read = answer({"grads": [3, 4], "new": [0, 0], "rate": "fast"})
    assert (read.grads[0].tolist(), read.slack) == ([[3, 4]], None)
    for extra in ({"rate": 0.1}, {"new": True}):
        assert answer({"loss": 1, **extra}).absent == ("gradient",)
