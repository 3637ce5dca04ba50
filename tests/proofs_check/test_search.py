import subprocess
import sys
from types import SimpleNamespace

import pytest
from hypothesis import strategies as st

from proofs_check import search

SCRIPT = """
from hypothesis import strategies as st
from proofs_check.search import find_smallest
{more}
seen = []
find_smallest(st.floats(), lambda x: seen.append(x), examples=300, seed=0)
print(seen)
"""


def drawn(more):
    command = [sys.executable, "-c", SCRIPT.format(more=more)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_seed_gives_the_same_cases_whichever_of_our_modules_are_loaded():
    alone = drawn("")
    assert alone.count(",") >= 299
    assert drawn("import proofs_check.conformance.variants") == alone


@pytest.mark.parametrize("hooks", [None, SimpleNamespace()], ids=["module-moved", "hook-renamed"])
def test_the_search_works_without_the_private_hook_of_hypothesis(hooks, monkeypatch):
    modules = {"hypothesis.internal.conjecture.providers": hooks} if hooks else {}
    monkeypatch.setattr(search, "sys", SimpleNamespace(modules=modules))
    assert search.find_smallest(st.integers(0), lambda n: n > 9, examples=50, seed=0) == 10
