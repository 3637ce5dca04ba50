"""The counterexample file: one input, and the objective that it was judged against."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from derivations.errors import InputError, unknown_name
from numeric.files import write_atomically
from numeric.objective import Objective

if TYPE_CHECKING:
    from numeric.case import Case

FORMAT = 1
KIND = "backproof-counterexample"
_INPUT = ("thetas", "X", "Y", "lam")


@dataclass(frozen=True)
class Saved:
    case: "Case"
    objective: Objective
    dtype: str | None  # as it was declared; None reads it from the answer


def documents(result: Mapping[str, Any], dtype: str | None) -> Iterator[dict[str, Any]]:
    """One document for each input of a result, which is shaped as `--json` prints it."""
    found = [
        (finding["code"], finding["message"], finding["counterexample"])
        for finding in result["findings"]
        if finding["kind"] != "imprecise"
    ]
    for code, message, example in (*found, ("error", result["error"], result["error_input"])):
        if example and result["objective"]:
            yield {
                "format": FORMAT,
                "kind": KIND,
                "target": result["target"],
                "code": code,
                "message": message,
                "objective": result["objective"],
                "dtype": dtype,
                **{name: example[name] for name in _INPUT},
            }


def file_name(document: Mapping[str, Any], taken: set[str]) -> str:
    """A name from the target and the code that is not among `taken`, to which it is added."""
    target = re.sub(r"\W+", "-", document["target"], flags=re.ASCII).strip("-")[-120:]
    name, count = f"{target}.{document['code']}.json", 1
    while name.lower() in taken:
        count += 1
        name = f"{target}.{document['code']}.{count}.json"
    taken.add(name.lower())
    return name


def write(path: Path, document: Mapping[str, Any]) -> None:
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
    write_atomically(path, "{\n" + ",\n".join(lines) + "\n}\n")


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
    from numeric.rounding import precision_of

    if not isinstance(document, dict) or document.get("kind") != KIND:
        raise InputError(
            "It is no counterexample. Give a file that `backproof check --save` wrote."
        )
    if document.get("format") != FORMAT:
        raise InputError(
            f"It has format {document.get('format')!r}, and this backproof reads format {FORMAT}."
        )
    if missing := [name for name in (*_INPUT, "objective") if name not in document]:
        raise InputError(f"It lacks {', '.join(missing)}.")
    if not isinstance(document["objective"], dict):
        raise InputError('Its objective must be an object such as {"hidden": "relu"}.')
    known = [field.name for field in fields(Objective)]
    for name in sorted(set(document["objective"]) - set(known)):
        raise unknown_name("field of the objective", name, known)
    objective = Objective(**document["objective"])
    thetas, X, Y, lam = (document[name] for name in _INPUT)
    dtype = document.get("dtype")
    return Saved(
        as_case(thetas, X, Y, lam, objective),
        objective,
        None if dtype is None else precision_of(str(dtype)).name,
    )
