"""Comparing a folder of generated code with what the generator gives today, and updating it."""

from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path
from typing import Literal

from derivations.codegen.generator import generated_files
from numeric.files import write_atomically

# Not imported from numeric.pieces, which needs the very files that this module must restore.
GENERATED = Path(__file__).with_name("generated")


@dataclass(frozen=True)
class Difference:
    """A file that is not as the generator would leave it."""

    name: str
    state: Literal["missing", "stale", "orphaned"]
    diff: str


def regenerate(folder: Path = GENERATED, *, check: bool = False) -> list[Difference]:
    """How `folder` differs from the generator's output. Unless `check`, also mend it."""
    wanted = generated_files()
    found = {path.name: path.read_bytes().decode(errors="replace") for path in folder.glob("*.py")}
    differences = [
        difference(name, found.get(name), wanted.get(name))
        for name in sorted(wanted.keys() | found.keys())
        if found.get(name) != wanted.get(name)
    ]
    if not check:
        for each in differences:
            if each.state == "orphaned":
                (folder / each.name).unlink()
            else:
                write_atomically(folder / each.name, wanted[each.name])
    return differences


def difference(name: str, found: str | None, wanted: str | None) -> Difference:
    old, new = ((text or "").splitlines(keepends=True) for text in (found, wanted))
    diff = "".join(unified_diff(old, new, f"found/{name}", f"generated/{name}"))
    if found is None:
        return Difference(name, "missing", diff)
    return Difference(name, "orphaned" if wanted is None else "stale", diff)
