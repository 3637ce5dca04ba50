import re
import runpy
from fractions import Fraction
from pathlib import Path

import pytest

import backproof as bp
from backproof import theory

ROOT = Path(__file__).parents[2]
CLASSES = {"F": theory.function_classes()}


def test_the_module_is_one_public_name():
    assert "theory" in bp.__all__
    assert bp.__getattr__("theory") is theory
    page = (ROOT / "docs" / "theory.md").read_text()
    assert [name for name in theory.__all__ if f"`{name}" not in page] == []


def test_the_example_prints_a_shrunk_exact_counterexample(capsys):
    conjecture = runpy.run_path(str(ROOT / "examples" / "conjecture.py"))["squares"]
    result = theory.run(conjecture)
    (a,), (b,) = result.counterexample["F"]
    assert isinstance(a, Fraction)
    # On one point, R is half the distance between the two values.
    assert abs(a**2 - b**2) > 2 * abs(a - b)
    printed = capsys.readouterr().out
    assert printed.startswith("refuted: squares (exact, ")
    assert f"  F = [[{a}], [{b}]]\n" in printed


def test_the_manual_runs(capsys):
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/theory.md").read_text(), re.S):
        exec(block, namespace)
    assert capsys.readouterr().out.startswith("refuted")
    assert len(namespace["proof"]) == 2


def test_a_true_conjecture_holds_and_an_empty_one_is_undecided():
    @theory.claim("mine", evidence="exact", given=CLASSES, examples=20)
    def non_negative(F):
        return theory.AtMost(0, theory.complexity(F))

    @theory.claim("mine", evidence="exact", given=CLASSES, examples=20)
    def vacuous(F):
        theory.provided(not F)
        return theory.AtMost(1, 0)

    assert str(theory.run(non_negative)).startswith("holds: mine (exact, 20 cases")
    assert theory.run(vacuous).status == "undecided"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"F": theory.function_classes}, "not a strategy"),
        ({"G": theory.function_classes()}, "one entry per argument"),
        (None, "one entry per argument"),
    ],
)
def test_a_slip_in_given_is_explained(given, message):
    with pytest.raises(bp.InputError, match=message):
        theory.run(theory.claim("mine", evidence="exact", given=given)(lambda F: F))


def test_a_plain_function_is_not_a_claim():
    with pytest.raises(bp.InputError, match="@claim"):
        theory.run(print)
