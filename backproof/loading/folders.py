"""Finds the files of a folder that could hold an implementation."""

import os
from collections.abc import Iterator

SUFFIXES = (".py", ".ipynb", ".m")
_NOT_THEIRS = ("__pycache__", "site-packages", "node_modules")


def source_files(folder: str) -> Iterator[str]:
    """In a fixed order, leaving out hidden entries and virtual environments."""
    for parent, folders, files in os.walk(folder, onerror=_raise):
        folders[:] = sorted(name for name in folders if _is_theirs(parent, name))
        for name in sorted(files):
            path = os.path.join(parent, name)
            if name.lower().endswith(SUFFIXES) and name[0] != "." and os.path.isfile(path):
                yield path


def _is_theirs(parent: str, name: str) -> bool:
    marks = (os.path.join(parent, name, mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return name[0] != "." and name not in _NOT_THEIRS and not any(map(os.path.exists, marks))


def _raise(error: OSError) -> None:
    """A folder that cannot be read must not pass for an empty one."""
    raise error
