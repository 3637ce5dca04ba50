"""An Octave function file, as a Python function."""

import inspect
import keyword
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from backproof.adapters.protocol.process import PATIENCE, Process
from derivations.errors import InputError
from proofs_check.conformance.subject import CandidateError

_SERVER = Path(__file__).with_name("serve.m")
_OPTIONS = ("--norc", "--quiet", "--no-history", "--no-window-system")
_DOUBLE, _SINGLE, _CELL = range(3)
_COMMENT = re.compile(r"^\s*[%#]\{\s*$.*?^\s*[%#]\}\s*$|\.\.\.[^\n]*\n|[%#][^\n]*", re.M | re.S)
_HEADER = re.compile(r"\s*function\b\s*(?:(\[[^\]]*\]|\w+)\s*=)?\s*\w+[ \t]*(?:\(([^)]*)\))?")


class OctaveError(Exception):
    """An error that the function raised in Octave."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line  # in the function's own file


@contextmanager
def octave_function(
    path: str | os.PathLike[str], *, patience: float = PATIENCE
) -> Iterator[Callable[..., Any]]:
    """The function of a .m file, with its own signature, served by one Octave process.

    Vectors go in as columns, lists of numbers as rows, and other lists as cells. Every result
    comes back as a matrix, or as a list.
    """
    file = Path(path).absolute()
    signature, results = _header(file)
    program = shutil.which("octave-cli") or shutil.which("octave")
    if program is None:
        raise InputError(
            f"Checking {file.name} needs GNU Octave on the PATH. Install it with `sudo apt-get "
            "install octave` (Debian, Ubuntu) or `brew install octave` (macOS)."
        )
    arguments = [program, *_OPTIONS, str(_SERVER), file.stem]
    process = Process(arguments, _greet, folder=file.parent, patience=patience)

    def function(*given: Any, **named: Any) -> Any:
        numbers = _cell(signature.bind(*given, **named).args)
        line = process.ask(np.array([len(numbers), results, *numbers], np.float64).tobytes())
        kind, _, rest = line.decode(errors="replace").strip().partition(" ")
        if kind == "error":
            number, _, message = rest.partition(" ")
            raise OctaveError(message, int(number))
        if kind != "value":
            process.stop()
            raise OctaveError(f"it wrote {line[:80]!r} past Octave's own output")
        values = _decode(map(float, rest.replace("NA", "NaN").split()))
        return tuple(values) if results > 1 else values[0]

    function.__name__ = function.__qualname__ = file.stem
    function.__signature__ = signature  # type: ignore[attr-defined]
    try:
        try:
            process.start()
        except CandidateError as error:
            raise InputError(f"Octave did not start. {error}") from None
        yield function
    finally:
        process.stop(grace=1.0)


def _greet(line: bytes) -> None:
    if line.strip() != b"ready":
        raise CandidateError(f"Wrong greeting: {line[:80]!r}")


def _code(file: Path) -> str:
    """The file's text without its comments."""
    try:
        return _COMMENT.sub(" ", file.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None


def outline(file: Path) -> tuple[list[str], set[str]] | None:
    """The parameters of a function that returns a value, and the functions that it calls.

    This needs no Octave. A call is told from indexing only in that nothing assigns to its name.
    """
    code = _code(file)
    if not (header := _HEADER.match(code)) or not re.search(r"\w", header[1] or ""):
        return None
    parameters, body = re.findall(r"\w+", header[2] or ""), code[header.end() :]
    called = set(re.findall(r"(\w+)\s*\(", body)) - set(re.findall(r"(\w+)\s*=", body))
    return parameters, called - set(parameters)


def _header(file: Path) -> tuple[inspect.Signature, int]:
    """The parameters of the file's first function, and the number of its results."""
    header = _HEADER.match(_code(file))
    if header is None:
        raise InputError(
            f"{file.name} is a script, not a function file. Put the cost function in a file of its "
            "own name, which starts with `function`."
        )
    if not (file.stem.isidentifier() and file.stem.isascii()):
        raise InputError(
            f"Octave calls a function by its file's name, and {file.stem!r} is not a valid name. "
            "Rename the file, with letters, digits and underscores."
        )
    results = len(re.findall(r"\w+", header[1] or ""))
    if not results:
        raise InputError(f"{file.name} returns nothing. It must return the loss or the gradient.")
    parameters = []
    for index, word in enumerate(filter(str.strip, (header[2] or "").split(","))):
        name = word.partition("=")[0].strip()
        name = name if name.isidentifier() else f"unused_{index}"
        name = f"{name}_" if keyword.iskeyword(name) else name
        variadic = inspect.Parameter.VAR_POSITIONAL if name == "varargin" else None
        parameters.append(
            inspect.Parameter(name, variadic or inspect.Parameter.POSITIONAL_OR_KEYWORD)
        )
    try:
        return inspect.Signature(parameters), results
    except ValueError as error:
        raise InputError(f"Cannot read the first line of {file.name}: {error}.") from None


def _cell(entries: Sequence[Any]) -> list[float]:
    return [_CELL, 1, len(entries), *(number for entry in entries for number in _encode(entry))]


def _encode(value: Any) -> list[float]:
    if isinstance(value, tuple | list):
        if value and all(isinstance(entry, int | float) for entry in value):
            return _encode(np.array([value]))
        return _cell(value)
    array = np.asarray(value)
    if array.dtype.name in ("float16", "bfloat16"):
        raise OctaveError(f"Octave has no {array.dtype.name}. Use float64 or float32.")
    matrix = array.reshape(-1, 1) if array.ndim < 2 else array
    kind = _SINGLE if array.dtype == np.float32 else _DOUBLE
    return [kind, *matrix.shape, *matrix.ravel(order="F").tolist()]


def _decode(numbers: Iterator[float]) -> Any:
    kind, rows, columns = map(int, islice(numbers, 3))
    if kind == _CELL:
        return [_decode(numbers) for _ in range(rows * columns)]
    entries = np.fromiter(numbers, np.float32 if kind == _SINGLE else np.float64, rows * columns)
    return entries.reshape((rows, columns), order="F")
