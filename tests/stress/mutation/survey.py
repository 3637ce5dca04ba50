"""The control run: every test must pass unmutated, and tells its cost and what it reaches."""

import ast
import math
import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Generator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

import pytest

from tests.stress.mutation.areas import STALENESS_TESTS
from tests.stress.mutation.processes import Note, allow

PIECES = "numeric/generated/"
# A cache in these would hide from one test what an earlier test has been through.
_CACHING = ("derivations", "numeric.kernels", "numeric.pieces", "numeric.rounding", "tests.numeric")
BUDGETS_PER_FILE = 6


def family(test: str) -> str:
    """A test's function, or a claim's group."""
    return test.rpartition("/")[0] if "::test_claim[" in test else test.partition("[")[0]


def run_pytest(file: str, plugin: object, keywords: str = "") -> int:
    options = ["-xq", "--tb=line", "-p", "no:cacheprovider", "-p", "no:faulthandler"]
    options += ["-k", keywords, "-m", ""]  # the slow tier too
    return pytest.main([file, *options, f"--basetemp={Path.cwd()}.tmp"], plugins=[plugin])


def survey(file: str, keywords: str, sources: list[str], budget: float, note: Note) -> None:
    """Note each test's cost and the statements and pieces it reaches.

    A test that alone exceeds the `budget` is left out, and so is the rest of a very long file.
    """
    recorder = _Recorder(budget)
    _probe(sources, recorder.reached)
    passed = run_pytest(file, recorder, keywords) == pytest.ExitCode.OK
    note(passed=passed, tests=recorder.tests, too_slow=recorder.too_slow)


class _Recorder:
    def __init__(self, budget: float) -> None:
        self.budget = budget
        self.reached: set[str] = set()
        self.tests: dict[str, dict[str, Any]] = {}
        self.too_slow: list[str] = []

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if not item.name.startswith(STALENESS_TESTS)]
        # The first case of each test, then the second of each, so that a cut spares every subject.
        siblings: Counter[str] = Counter()

        def turn(item: pytest.Item) -> int:
            siblings[family(item.nodeid)] += 1
            return siblings[family(item.nodeid)]

        items.sort(key=turn)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        for name in [name for name in sys.modules if name.startswith(_CACHING)]:
            for value in vars(sys.modules[name]).values():
                if hasattr(value, "cache_clear") and value.__module__ == name:
                    value.cache_clear()
        self.reached.clear()
        start = _cpu_seconds()
        result = yield
        if item.nodeid not in self.too_slow:
            seconds = _cpu_seconds() - start
            self.tests[item.nodeid] = {"seconds": seconds, "reaches": sorted(self.reached)}
        return result

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if _cpu_seconds() > BUDGETS_PER_FILE * self.budget:
            self.too_slow.append(item.nodeid)
            pytest.skip("over the budget")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        def interrupt(*_: object) -> None:
            self.too_slow.append(item.nodeid)
            pytest.skip("over the budget")

        signal.signal(signal.SIGPROF, interrupt)
        allow(self.budget if self.budget < math.inf else 0)
        try:
            yield
        except BaseException:
            if item.nodeid not in self.too_slow:
                raise
        finally:
            allow(0)


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _probe(sources: list[str], reached: set[str]) -> None:
    """Put a probe before each statement of `sources`: far cheaper than tracing all of SymPy."""
    paths = {str(Path(source).resolve()): source for source in sources}
    usual = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if loader.path not in paths:
            return usual(loader, name)
        vars(sys.modules[name])["PROBE"] = reached.add
        tree = _probed(Path(loader.path).read_text(), paths[loader.path])
        return compile(tree, loader.path, "exec")

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and PIECES in (path := str(arguments[0])):
            reached.add(PIECES + os.path.basename(path))

    SourceFileLoader.get_code = get_code
    sys.addaudithook(audit)


def _probed(source: str, path: str) -> ast.Module:
    tree = ast.parse(source)
    for node in _inside_functions(tree):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list):
                probes = [ast.parse(f"PROBE('{path}:{each.lineno}')").body[0] for each in block]
                block[:] = [each for pair in zip(probes, block, strict=True) for each in pair]
    return tree


def _inside_functions(tree: ast.AST) -> set[ast.AST]:
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    return {node for function in functions for node in ast.walk(function)}
