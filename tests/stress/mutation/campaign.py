"""A run over a private snapshot of the tree, with results that outlast an interruption."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from tests.stress.mutation.areas import CLAIMS, Area, matching
from tests.stress.mutation.mutants import Mutant, digest
from tests.stress.mutation.processes import Note, in_children
from tests.stress.mutation.survey import PIECES, survey
from tests.stress.mutation.trial import Record, record_of, try_mutant

_CODE = ("backproof", "derivations", "numeric", "proofs_check", "tests/support")
_COPIED = (*_CODE, "docs", "examples", "tests")


class ControlFailed(Exception):
    """A test fails without any mutant, so its kills would mean nothing."""


class Campaign:
    """`folder` holds the snapshot, a copy of it for each job, the kernel cache and the results."""

    def __init__(
        self, root: Path, folder: Path, areas: tuple[Area, ...], jobs: int, budget: float
    ) -> None:
        self.folder, self.budget = folder.resolve(), budget
        self.snapshot = _copy_tree(root, self.folder / "snapshot")
        self.sources = [path for area in areas for path in matching(self.snapshot, area.sources)]
        cache, warm = self.folder / "cache", root / ".test-cache"
        if warm.is_dir() and not cache.exists():
            shutil.copytree(warm, cache)
        cache.mkdir(exist_ok=True)
        self.trees = [_copy_tree(self.snapshot, self.folder / f"job{i}") for i in range(jobs)]
        for tree in self.trees:
            (tree / ".test-cache").symlink_to(cache)
        self._results = self.folder / "results.jsonl"
        self._results.touch()
        records = map(json.loads, self._results.read_text().splitlines())
        self.records: dict[str, Record] = {record["key"]: record for record in records}

    def run(self, area: Area, mutants: list[Mutant]) -> Iterator[tuple[Mutant, Record]]:
        tests = self.control(area) if mutants else {}

        def work(mutant: Mutant, note: Note) -> None:
            try_mutant(mutant, area.generates, tests, self.records.values(), self.budget, note)

        for mutant, tree, ending in in_children(mutants, work, self.trees):
            shutil.copy2(self.snapshot / mutant.path, tree / mutant.path)
            if area.generates:
                shutil.rmtree(tree / PIECES)
                shutil.copytree(self.snapshot / PIECES, tree / PIECES)
            record = self.records[mutant.key] = record_of(mutant, ending)
            with self._results.open("a") as file:
                print(json.dumps(record), file=file)
            yield mutant, record

    def control(self, area: Area) -> dict[str, Record]:
        """The area's tests. A file is run again only if it or the code has changed."""
        paths = matching(self.snapshot, tuple(f"{folder}/**/*.py" for folder in _CODE))
        code = digest(*((self.snapshot / path).read_bytes() for path in [*paths, *self.sources]))
        stored, keywords = {}, {}
        for file in matching(self.snapshot, area.tests):
            keywords[file] = area.claims if file == CLAIMS else ""
            content = (self.snapshot / file).read_bytes() + keywords[file].encode()
            stored[file] = self.folder / f"control-{digest(code, content)}.json"

        def is_due(file: str) -> bool:
            known = json.loads(stored[file].read_text()) if stored[file].exists() else None
            return known is None or (known["too_slow"] and known["budget"] < self.budget)

        def work(file: str, note: Note) -> None:
            survey(file, keywords[file], self.sources, self.budget, note)

        for file, tree, ending in in_children(filter(is_due, stored), work, self.trees):
            if not ending.notes.get("passed"):
                log = tree.with_suffix(".log").read_text()
                raise ControlFailed(f"{log}\n{file} fails without any mutant. Mend that first.")
            stored[file].write_text(json.dumps(ending.notes | {"budget": self.budget}))
        surveys = [json.loads(path.read_text())["tests"] for path in stored.values()]
        return {test: facts for each in surveys for test, facts in each.items()}


def _copy_tree(source: Path, target: Path) -> Path:
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for name in _COPIED:
        if (source / name).is_dir():
            shutil.copytree(source / name, target / name, dirs_exist_ok=True)
    shutil.copy2(source / "pyproject.toml", target)
    return target
