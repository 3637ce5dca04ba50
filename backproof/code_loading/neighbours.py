"""Looks for a module in the folders around a file, when no import path leads to it.

Course code often names its helpers' folder by its place on another computer.
"""

import ast
import os
import stat
from contextlib import suppress
from pathlib import Path

from backproof.code_loading.folders import is_theirs
from backproof.code_loading.parsing import Block
from backproof.code_loading.selection import Function

_DEPTH = 3  # levels of folders below the top of a search
_MAX_ENTRIES = 5_000  # files and folders listed in one search


def neighbouring_modules(folder: Path, name: str) -> list[Path]:
    """The files and packages called `name` below `folder`, or in and below its siblings."""
    siblings = [] if _is_shared(folder.parent) else [folder.parent]
    # A search that is cut short cannot tell that a match is the only one, so it is not used.
    places = {place for top in [folder, *siblings] for place in _folders_below(top)}
    found = []
    for place in places:
        if os.path.isfile(place / name / "__init__.py"):
            found.append(place / name)
        elif os.path.isfile(place / f"{name}.py"):
            found.append(place / f"{name}.py")
    return sorted(found)


def imported_by_functions(blocks: list[Block]) -> list[str]:
    """The top-level modules that are imported only after loading, when the notes are written."""
    nodes = (node for block in blocks for statement in block.body for node in ast.walk(statement))
    names: set[str] = set()
    for node in (inner for f in nodes if isinstance(f, Function) for inner in ast.walk(f)):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    return sorted({name.partition(".")[0] for name in names})


def _is_shared(folder: Path) -> bool:
    """Whether its folders have nothing to do with each other, as in /tmp or a home folder."""
    home = Path(os.path.expanduser("~"))
    if folder in (folder.parent, home, home.parent):
        return True
    return bool(folder.stat().st_mode & stat.S_ISVTX)


def _folders_below(top: Path) -> list[Path]:
    """Empty if there is too much to list. Links are not followed."""
    found: list[Path] = []
    level, listed = [top], 0
    for _ in range(_DEPTH):
        start = len(found)
        for parent in level:
            with suppress(OSError), os.scandir(parent) as entries:
                for entry in entries:
                    listed += 1
                    if listed > _MAX_ENTRIES:
                        return []
                    if entry.is_dir(follow_symlinks=False) and is_theirs(str(parent), entry.name):
                        found.append(parent / entry.name)
        level = found[start:]
    return found
