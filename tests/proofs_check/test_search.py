import subprocess
import sys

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
