"""The counterexample file: one input, and the objective that it was judged against."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from backproof.stored.formats import check_version, read_objective, read_precision
from derivations.errors import InputError
from numeric.files import write_atomically
from numeric.objective import Objective

if TYPE_CHECKING:
    from numeric.case import Case

FORMAT = 1
KIND = "backproof-counterexample"
OPERATION_KIND = "backproof-operation"  # which backproof.operations.saved reads
_INPUT = ("thetas", "X", "Y", "lam")


@dataclass(frozen=True)
class Saved:
    case: "Case"
    objective: Objective
    dtype: str | None  # as it was declared; None reads it from the answer
    before: "Case | None" = None  # the call to make first, for code that keeps state


def documents(result: Mapping[str, Any], dtype: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """A name and a document for each input of a result, which is shaped as `--json` prints it.

    The target and the messages are left out of the document, since they may hold local paths.
    """
    if dtype:  # NumPy loads only then
        from numeric.rounding import precision_of

        dtype = precision_of(dtype).name
    words = re.sub(r"\W+", "-", result["target"]).strip("-")
    target = words.encode()[-120:].decode(errors="ignore")  # a name's limit is in bytes
    found = [
        (f["code"], f["counterexample"]) for f in result["findings"] if f["kind"] != "imprecise"
    ]
    for code, example in (*found, ("error", result["error_input"])):
        if example and result["objective"]:
            header = {"format": FORMAT, "kind": KIND, "code": code}
            standard = {"objective": result["objective"], "dtype": dtype}
            names = (*_INPUT, "before") if example.get("before") else _INPUT
            yield f"{target}.{code}", header | standard | {name: example[name] for name in names}


def file_name(stem: str, taken: set[str]) -> str:
    """A name that is not among `taken`, to which it is added."""
    name, count = f"{stem}.json", 1
    while name.lower() in taken:
        count += 1
        name = f"{stem}.{count}.json"
    taken.add(name.lower())
    return name


def write(path: Path, document: Mapping[str, Any]) -> None:
    lines = (f' "{key}": {json.dumps(value, allow_nan=False)}' for key, value in document.items())
    write_atomically(path, "{\n" + ",\n".join(lines) + "\n}\n")


def is_of_an_operation(path: Path) -> bool:
    """False for a file that cannot be read, which `read` then explains."""
    try:
        return bool(json.loads(path.read_bytes())["kind"] == OPERATION_KIND)
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False


def read(path: Path) -> Saved:
    try:
        return _parse(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"Cannot replay {path}. {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not JSON ({error}). Give a file that `backproof check --save` wrote."
        ) from None


def _parse(document: Any) -> Saved:
    from numeric.case import as_case

    if not isinstance(document, dict) or document.get("kind") != KIND:
        raise InputError(
            "It is no counterexample. Give a file that `backproof check --save` wrote."
        )
    check_version(document.get("format"), FORMAT, "its format")
    if missing := [name for name in (*_INPUT, "objective") if name not in document]:
        raise InputError(f"It lacks {', '.join(missing)}.")
    objective = read_objective(document["objective"])
    dtype, before = document.get("dtype"), document.get("before")
    if before is not None and not (isinstance(before, dict) and before.keys() >= set(_INPUT)):
        raise InputError(f"Its before must be an object with {', '.join(_INPUT)}.")

    def case(fields: Mapping[str, Any]) -> "Case":
        thetas, X, Y, lam = (fields[name] for name in _INPUT)
        return as_case(thetas, X, Y, lam, objective)

    return Saved(
        case(document),
        objective,
        None if dtype is None else read_precision(dtype).name,
        None if before is None else case(before),
    )
