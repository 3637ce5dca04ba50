"""Reads a script or a notebook as a list of top-level statements."""

import ast
import json
import linecache
import re
import textwrap
import warnings
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path

from derivations.errors import InputError

_PYTHON_2 = re.compile(
    r"""(?:^|:)\s*(?:print|exec)(?:\s+[\w'"\[-]|['"])"""
    r"|^\s*except\s+[\w.]+\s*,\s*\w+\s*:|^\s*raise\s+\w+\s*,|<>|`.+`|\b\d+L\b|\bur['\"]"
    r"|\blambda\s*\(|^\s*def\s+\w+\s*\((?:[^=]*,)?\s*\(",
)
_MAGIC = re.compile(r"(\s*)(?:[%!?]|[\w, ]+=\s*[%!]|[\w.]+\?\??\s*$|(?:pip|conda|cd|ls)\s)")
_MOST_MAGICS = 200
_TIMED = re.compile(r"(\s*)%time\s+(.*)")
_PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%prun", "%%writefile", "%%file")


@dataclass(frozen=True)
class Block:
    """A whole script, or one cell of a notebook."""

    filename: str  # as tracebacks show it
    cell: int | None
    body: list[ast.stmt]

    def place(self, node: ast.stmt) -> str:
        return f"line {node.lineno}" if self.cell is None else f"cell {self.cell}"


def read_blocks(path: Path) -> tuple[list[Block], list[str]]:
    """The code of a file, and notes on what could not be read."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if path.suffix.lower() == ".ipynb":
        return _notebook(path, data)
    try:
        text = decode_source(data)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise InputError(
            f"Python cannot read the text of {path.name} ({error}). Save it as UTF-8."
        ) from None
    try:
        # A script exported from a notebook may still hold its magics.
        return [Block(str(path), None, _parse(text, str(path)))], []
    except SyntaxError as error:
        raise InputError(_complaint(path.name, error)) from None


def _notebook(path: Path, data: bytes) -> tuple[list[Block], list[str]]:
    try:
        document = json.loads(data)
        language = document.get("metadata", {}).get("kernelspec", {}).get("language") or "python"
        version = str(document.get("metadata", {}).get("language_info", {}).get("version"))
        language = language.lower()
        cells = ["".join(c["source"]) for c in document["cells"] if c["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(
            f"{path.name} is not a notebook in format 4. Open it in Jupyter and save it again."
        ) from None
    if not language.startswith("python"):
        raise InputError(f"{path.name} is a notebook in {language}. Only Python ones are read.")
    if version.startswith("2."):
        raise InputError(
            f"{path.name} was saved by Python 2, where 1/m is 0. Convert it to Python 3, and "
            "save it from a Python 3 kernel."
        )
    blocks, notes = [], []
    for number, cell in enumerate(cells, 1):
        text = textwrap.dedent(cell.replace("\r\n", "\n"))
        if text.lstrip().startswith("%%") and not text.lstrip().startswith(_PYTHON_CELL_MAGICS):
            continue
        filename = f"{path}, cell {number}"
        try:
            blocks.append(Block(filename, number, _parse(text, filename)))
        except SyntaxError as error:
            complaint = _complaint(f"Cell {number} of {path.name}", error)
            # Going on without a definition could put an older one of that name on trial.
            if _is_python_2(error) or re.search(r"^\s*(def|class)\s+\w+\s*[(:]", text, re.M):
                raise InputError(complaint) from None
            notes.append(f"{complaint} It was left out.")
        linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    return blocks, notes


def _parse(text: str, filename: str) -> list[ast.stmt]:
    """Magics are dropped only where the parser stops, so no string or `% 2` is taken for one."""
    lines = text.split("\n")
    for _ in range(_MOST_MAGICS + 1):  # each costs one more parse
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse("\n".join(lines), filename).body
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error) or "it is nested too deeply") from None
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            error.text = lines[index]
            if timed := _TIMED.match(lines[index]):
                lines[index] = timed[1] + timed[2]
            elif magic := _MAGIC.match(lines[index]):
                pylab = lines[index].lstrip().startswith("%pylab")
                lines[index] = magic[1] + ("from pylab import *" if pylab else "pass")
            else:
                raise
    raise SyntaxError(f"it has over {_MOST_MAGICS} magics")


def _is_python_2(error: SyntaxError) -> bool:
    return "Missing parentheses in call" in error.msg or bool(_PYTHON_2.search(error.text or ""))


def _complaint(name: str, error: SyntaxError) -> str:
    line = f"line {error.lineno}: " if error.lineno else ""
    if _is_python_2(error):
        return (
            f"{name} is written in Python 2 ({line}{(error.text or '').strip()[:60]}). Convert it "
            "to Python 3, and mind that / no longer rounds whole numbers down."
        )
    return f"{name} is not valid Python ({line}{error.msg})."
