"""The corpus's files, and how a report on one is marked. The benchmark and the test share it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from backproof import code_loading
from backproof.adapters.binding import Binding
from backproof.adapters.octave import octave_function
from backproof.display.report import Report
from backproof.networks import checking

ROOT = Path(__file__).resolve().parent.parent / "tests" / "corpus"
LOCATED = frozenset({"wrong-loss", "wrong-gradient", "wrong-loss-and-gradient"})
# Saturation and lost tails are warnings on nearly all textbook code, and are not labelled.
LABELLED_KINDS = ("wrong", "side-effect", "approximate")


@dataclass(frozen=True)
class Entry:
    name: str  # the path under ROOT
    right: bool
    codes: frozenset[str]
    listed: bool  # one of the common faults, which the diagnosis is meant to name
    fault: str

    @property
    def blind(self) -> bool:
        return self.name.startswith("blind/")


def entries() -> list[Entry]:
    found = []
    for labels in sorted(ROOT.rglob("expected.json")):
        document = json.loads(labels.read_text(encoding="utf-8"))
        if document["format"] != 1:
            raise ValueError(f"{labels} has format {document['format']}, not 1.")
        found += [
            Entry(
                (labels.parent / name).relative_to(ROOT).as_posix(),
                label["right"],
                frozenset(label.get("codes", ())),
                label.get("listed", True),
                label.get("fault", ""),
            )
            for name, label in document["files"].items()
        ]
    return found


@contextmanager
def bound(entry: Entry) -> Iterator[Binding]:
    """The file as `backproof check` binds it with no flags, but in this process."""
    path = ROOT / entry.name
    if path.suffix == ".m":
        with octave_function(path) as function:
            yield checking.bind(function)
    else:
        yield checking.bind(code_loading.load(str(path)).value)


def checked(entry: Entry, seed: int = 0) -> Report:
    with bound(entry) as binding:
        return checking.run(binding, entry.name, seed=seed)


def causes(report: Report) -> set[str]:
    return {finding.code for finding in report.findings if finding.kind in LABELLED_KINDS} - LOCATED


def misnamed(entry: Entry, report: Report) -> set[str]:
    return causes(report) - entry.codes


def named(entry: Entry, report: Report) -> bool:
    """Whether the report gives every cause that the file has, and no other."""
    return report.verdict == "fail" and bool(entry.codes) and causes(report) == entry.codes
