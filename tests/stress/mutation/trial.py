"""One mutant against the tests that could notice it, the likeliest killers first."""

import os
import signal
import sys
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

import pytest

from tests.stress.mutation.mutants import Mutant
from tests.stress.mutation.processes import Ending, Note, allow
from tests.stress.mutation.survey import PIECES, family, run_pytest

Record = dict[str, Any]

# CPU seconds after which a step counts as endless. A changed kernel must first be compiled.
PATIENCE, COMPILING = 15, 120
FIRST_TRIED = 3


def try_mutant(
    mutant: Mutant,
    generates: bool,
    tests: dict[str, Record],
    earlier: Iterable[Record],
    budget: float,
    note: Note,
) -> None:
    """Runs in a child, in a tree of its own."""
    sys.dont_write_bytecode = True
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    path = Path(mutant.path)
    path.write_text(mutant.applied_to(path.read_text()))
    pieces: set[str] = set()
    if generates:
        note(step="the generator")
        allow(2 * PATIENCE)
        try:
            from numeric.regeneration import regenerate

            pieces = {PIECES + difference.name for difference in regenerate()}
        except Exception:
            return note(verdict="killed")
    ranked = _ranked(mutant, pieces, tests, earlier)
    chosen = _within(budget, ranked, tests)
    note(tried=len(chosen), relevant=len(ranked))
    # Each change of file starts pytest anew, so after the first few the files stay together.
    files = list(dict.fromkeys(map(_file, chosen)))
    chosen[FIRST_TRIED:] = sorted(chosen[FIRST_TRIED:], key=lambda test: files.index(_file(test)))
    for file, group in groupby(chosen, _file):
        limits = {t: 5 * tests[t]["seconds"] + (COMPILING if pieces else PATIENCE) for t in group}
        note(step=file)
        allow(PATIENCE)
        if run_pytest(file, _Selection(limits, note)) not in _NO_FAILURE:
            return note(verdict="killed")
    return note(verdict="survived")


_NO_FAILURE = pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED


def record_of(mutant: Mutant, ending: Ending) -> Record:
    """Running out of CPU time or crashing is a kill. Being stopped from outside is not."""
    fatal = {signal.SIGPROF, signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE}
    verdict = "killed" if ending.signal in fatal else "unfinished"
    place = {"key": mutant.key, "path": mutant.path, "scope": mutant.scope, "line": mutant.line}
    return place | {"verdict": verdict, **ending.notes, **_cost(ending)}


def _cost(ending: Ending) -> Record:
    return {"signal": ending.signal, "seconds": round(ending.seconds, 2)}


def _file(test: str) -> str:
    return test.partition("::")[0]


def _ranked(
    mutant: Mutant, pieces: set[str], tests: dict[str, Record], earlier: Iterable[Record]
) -> list[str]:
    """The tests that may meet the mutant, by their promise per second."""
    kills: Counter[str] = Counter()
    for record in earlier:
        if record["verdict"] == "killed" and record["path"] == mutant.path:
            kills[record["step"]] += 3 + 10 * (record["scope"] == mutant.scope)
    marks = {f"{mutant.path}:{mutant.line}", *pieces}
    reaching = {test for test in tests if not marks.isdisjoint(tests[test]["reaches"])}
    # What is imported, or reaches a test through a cache, could matter to any of them.
    anywhere = not reaching or not mutant.scope or pieces
    siblings: Counter[str] = Counter()
    promise = {}
    for test in sorted(tests if anywhere else reaching):
        siblings[family(test)] += 1
        fresh = (1 if test in reaching else 0.1) / siblings[family(test)] ** 0.5
        promise[test] = (kills[test] + fresh) / (tests[test]["seconds"] + 0.1)
    return sorted(promise, key=promise.__getitem__, reverse=True)


def _within(budget: float, ranked: list[str], tests: dict[str, Record]) -> list[str]:
    chosen = []
    for test in ranked:
        if tests[test]["seconds"] <= budget:
            budget -= tests[test]["seconds"]
            chosen.append(test)
    return chosen


class _Selection:
    """Makes pytest run these tests, in this order, each under its limit."""

    def __init__(self, limits: dict[str, float], note: Note) -> None:
        self.limits, self.note = limits, note

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        named = {item.nodeid: item for item in items}
        items[:] = [named[test] for test in self.limits if test in named]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.note(step=nodeid)
        allow(self.limits[nodeid])
