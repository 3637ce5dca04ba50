"""Reads the cells of a notebook as its kernel would, from the top."""

import ast
import linecache
import posixpath
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import nbformat
from IPython.core.inputtransformer2 import TransformerManager

from backproof.code_loading import python2
from backproof.code_loading.parsing import RUNNING_MAGICS, Block, complaint, parse
from backproof.code_loading.selection import Definition, Import, binds
from derivations.errors import InputError
from derivations.process_state import warnings_ignored

_WRITING_MAGICS = ("writefile", "file")
# IPython's magics that take Python, and keep nothing that it defines.
_ISOLATING_MAGICS = ("timeit", "script", "python", "python2", "python3", "pypy", "markdown")
_DEFINITION = re.compile(r"^\s*(?:def|class)\s+(\w+)\s*[(:]", re.M)


def read_notebook(path: Path, data: bytes) -> tuple[list[Block], list[str]]:
    blocks: list[Block] = []
    notes: list[str] = []
    doubts: dict[
        str, str
    ] = {}  # for a name, why its last definition may not be the one that counts
    cells, kernel = _code_cells(path, data)
    for number, source in enumerate(cells, 1):
        title, filename = f"Cell {number} of {path.name}", f"{path}, cell {number}"
        magic, arguments, text = _unwrapped(source)
        file = _python_file(arguments) if magic in _WRITING_MAGICS else None
        if magic and not file:
            names = _DEFINITION.findall(text)
            if names and magic not in (*_WRITING_MAGICS, *_ISOLATING_MAGICS):
                notes.append(f"{title} was left out, since what %%{magic} does is not known.")
                doubts |= dict.fromkeys(_defined(blocks, None).intersection(names), notes[-1])
            continue
        linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
        try:
            block = replace(parse(text, filename), cell=number, written_to=file)
        except SyntaxError as error:
            # Going on without a definition could put an older one of that name on trial.
            if _DEFINITION.search(text):
                raise InputError(complaint(title, error)) from None
            notes.append(f"{complaint(title, error)} It was left out.")
            continue
        if file and not {"-a", "--append"}.intersection(arguments):
            blocks = [older for older in blocks if older.written_to != file]
        blocks.append(block)
        for name in _defined([block], None):
            doubts.pop(name, None)
    if doubts:
        name = min(doubts)
        raise InputError(
            f"{doubts[name]} It may replace the earlier {name}. Remove that cell, or its %% line."
        )
    blocks, translation_notes = _translated(path, blocks, kernel)
    return _with_written_files(path, blocks, translation_notes + notes)


def _translated(
    path: Path, blocks: list[Block], kernel: int | None
) -> tuple[list[Block], list[str]]:
    """The notebook and each file that it writes have their own `from __future__` imports."""
    translated: list[Block] = []
    notes: list[str] = []
    for file in dict.fromkeys(block.written_to for block in blocks):
        own = [block for block in blocks if block.written_to == file]
        own, own_notes = python2.translate(file or path.name, own, kernel)
        translated += own
        notes += own_notes
    return sorted(translated, key=lambda block: block.cell or 0), notes


def _code_cells(path: Path, data: bytes) -> tuple[list[str], int | None]:
    """The cells, and the major version of the Python that saved them, if that is known."""
    try:
        with warnings_ignored():
            # Not nbformat.reads, which validates: a flaw in an output is no concern of ours.
            notebook = nbformat.convert(nbformat.reader.reads(data, object_hook=_completed), 4)
        language = (notebook.metadata.get("kernelspec", {}).get("language") or "python").lower()
        version = notebook.metadata.get("language_info", {}).get("version")
        version = version or notebook.metadata.get("kernelspec", {}).get("name")
        cells = [c.source.replace("\r\n", "\n") for c in notebook.cells if c.cell_type == "code"]
    except Exception:  # nbformat fails on a damaged file with errors of almost any type
        raise InputError(
            f"{path.name} is not a notebook, or is truncated or damaged. Open it in Jupyter and "
            "save it again."
        ) from None
    if not language.startswith("python"):
        raise InputError(f"{path.name} is a notebook in {language}. Only Python ones are read.")
    major = re.match(r"(?:python)?([23])\b", str(version))
    return cells, int(major[1]) if major else None


def _completed(node: dict[str, Any]) -> dict[str, Any]:
    """Supply the keys that nbformat needs, and that programs which write notebooks leave out."""
    if "cells" in node:
        return {"nbformat": 4, "metadata": {}} | node
    return {"metadata": {}} | node if "cell_type" in node else node


def _unwrapped(source: str) -> tuple[str, list[str], str]:
    """A cell's magic, that magic's arguments, and the text below it on its own line numbers.

    Magics that only run their cell are passed over. If there is no other, the magic is "".
    """
    lines = source.splitlines(keepends=True)
    count = len(lines)
    while True:
        for transform in TransformerManager().cleanup_transforms:  # indentation and pasted prompts
            lines = transform(lines)
        words = lines.pop(0)[2:].split() if lines and lines[0].startswith("%%") else []
        magic, *arguments = words or [""]
        if magic not in RUNNING_MAGICS:
            return magic, arguments, "\n" * (count - len(lines)) + "".join(lines)


def _python_file(arguments: list[str]) -> str | None:
    file = " ".join(word for word in arguments if not word.startswith("-")).strip("'\"")
    return posixpath.normpath(file) if file.endswith(".py") else None


def _defined(blocks: list[Block], file: str | None) -> set[str]:
    """The functions, classes and methods of the cells that write `file`, or that write none."""
    statements = (node for block in blocks if block.written_to == file for node in block.body)
    return {n.name for node in statements for n in ast.walk(node) if isinstance(n, Definition)}


def _assigned(blocks: list[Block]) -> set[str]:
    statements = (node for block in blocks for node in block.body if not isinstance(node, Import))
    return {name for node in statements for name in binds(node)}


def _with_written_files(
    path: Path, blocks: list[Block], notes: list[str]
) -> tuple[list[Block], list[str]]:
    """A written file is a module to import, unless the notebook has no other code to check."""
    written = [block for block in blocks if block.written_to]
    others = [block for block in blocks if not block.written_to]
    if _defined(blocks, None) or _assigned(others) & _assigned(written):
        return blocks, notes + [
            f"Cell {b.cell} of {path.name} writes {b.written_to}, which counts only where imported."
            for b in written
        ]
    owners: dict[str, str | None] = {}
    for block in written:
        for name in (node.name for node in block.body if isinstance(node, Definition)):
            if owners.setdefault(name, block.written_to) != block.written_to:
                raise InputError(
                    f"{path.name} writes {owners[name]} and {block.written_to}, and both define "
                    f"{name}. Run those cells, and check the file that you mean."
                )
    # Last, since the cells that import these files would replace the definitions by imported ones.
    return blocks + [replace(block, written_to=None) for block in written], notes
