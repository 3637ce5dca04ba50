"""From labels as files spell them to class numbers."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backproof.file_readers.limits import listed
from derivations.errors import InputError

NO_LABEL = "none"
REST = "rest"
MAX_CLASSES = 10_000
MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "<na>", "null", "?", "inf", "-inf"})

_NUMBER = re.compile(r"[+-]?([0-9]{1,40}\.?|\.[0-9])[0-9]{0,40}([eE][+-]?[0-9]{1,2})?")
_DECORATION = re.compile(r"\x1b\[[0-9;]*m|</?[a-z]+>|\*\*|[\s'\"\u200b\ufeff]|\.$")
_TRUTH = {"false": "0", "true": "1"}


def class_name(label: Any) -> str:
    """One spelling for each label: 1, 1.0, "+1" and True are all "1"."""
    text = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    text = unicodedata.normalize("NFC", text).strip()
    number = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(number):
        return _TRUTH.get(text.lower(), text)
    value = Decimal(number)
    return str(int(value)) if value == int(value) else f"{value:f}".rstrip("0")


def class_names(labels: Any) -> tuple[str, ...]:
    """Of one label, of several, or of a text that lists them between commas."""
    if isinstance(labels, str):
        labels = labels.split(",")
    elif hasattr(labels, "tolist"):
        labels = np.ravel(labels)
    return tuple(map(class_name, labels if isinstance(labels, Iterable) else [labels]))


def as_labels(y: Any, source: str = "") -> NDArray[Any]:
    """A vector of labels, from a row, a column or one-hot rows."""
    if y is None:
        raise InputError(
            "The data has no labels. Save them as y beside X, put an IDX labels file beside the "
            "images, or name their column, array or file with --label."
        )
    labels = np.asarray(y.detach().cpu() if hasattr(y, "detach") else y)
    if labels.dtype == object:
        labels = np.where(np.equal(labels, np.array(None)), "", labels).astype(str)
    if labels.dtype.kind not in "biufUS":
        raise InputError(f"The labels{source} hold {labels.dtype}. Use whole numbers or text.")
    if labels.ndim == 2 and min(labels.shape) > 1 and labels.dtype.kind in "biuf":
        ones = labels == 1
        if (ones.sum(axis=1) == 1).all() and (ones | (labels == 0)).all():
            return np.asarray(ones.argmax(axis=1))
    if sum(length > 1 for length in labels.shape) > 1:
        raise InputError(
            f"The labels{source} have the shape {labels.shape} and are not one-hot rows. Give one "
            "label for each point."
        )
    return labels.reshape(-1)


def encode(
    y: Any, positive: Any = None, classes: Iterable[Any] | None = None
) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """Each label's class number, from 0, and the name of each class.

    With `positive`, those labels are class 1 and all others class 0. Otherwise the classes are
    `classes` or, failing that, the sorted labels. Pass the names from one file as `classes` for the
    next, which may then lack a class.
    """
    names, index = _distinct(y)
    if positive is not None:
        chosen = _sorted(class_names(positive))
        _check_positive(chosen, names, required=classes is None)
        numbers = [int(name in chosen) for name in names]
        return np.array(numbers, np.int64)[index], (REST, ",".join(chosen))
    known = _sorted(names) if classes is None else class_names(classes)
    number = {name: k for k, name in enumerate(known)}
    if strange := [k for k, name in enumerate(names) if name not in number]:
        row = int(np.isin(index, strange).argmax())
        raise InputError(
            f"The label {names[index[row]]!r} of point {row + 1} is none of the classes "
            f"{listed(known)}. Correct it, or make a binary task with --positive."
        )
    return np.array([number[name] for name in names], np.int64)[index], known


def classes_for(y: Any, outputs: int) -> tuple[str, ...]:
    """The classes of a model that names none: the sorted labels, if they leave no doubt."""
    names, count = _sorted(_distinct(y)[0]), max(outputs, 2)
    if len(names) == count:
        return names
    schemes = [range(count), range(1, count + 1), *([range(-1, 2, 2)] if count == 2 else [])]
    fitting = [s for s in map(class_names, schemes) if set(names) <= set(s)]
    if len(fitting) == 1:
        return fitting[0]
    mend = (
        "Make a binary task with --positive, or check --label."
        if count == 2
        else "Store each output's label in the model file as `classes`, or check --label."
    )
    raise InputError(
        f"The model tells {count} classes apart without naming them, and the data has "
        f"{len(names)} ({listed(names)}), so they cannot be matched. {mend}"
    )


def _distinct(y: Any) -> tuple[list[str], NDArray[np.intp]]:
    values, index = np.unique(as_labels(y), return_inverse=True)
    if len(values) > MAX_CLASSES:
        raise InputError(
            f"There are {len(values)} different labels, and the limit is {MAX_CLASSES}. Name the "
            "column of classes with --label."
        )
    names = [class_name(value) for value in values]
    spellings: dict[str, str] = {}
    for k, name in enumerate(names):
        if name.lower() in MISSING:
            fault = "is missing. Drop that row or fill it in"
        elif (other := spellings.setdefault(_gist(name), name)) != name:
            fault = f"looks like another spelling of {other!r}. Spell each class one way"
        else:
            continue
        raise InputError(f"The label {name!r} of point {(index == k).argmax() + 1} {fault}.")
    return names, index


def _gist(name: str) -> str:
    """What is left without case, spaces, quotes, markup and a final full stop."""
    return _DECORATION.sub("", unicodedata.normalize("NFKC", name).casefold())


def _sorted(names: Iterable[str]) -> tuple[str, ...]:
    def order(name: str) -> tuple[bool, Decimal | str]:
        return (False, Decimal(name)) if _NUMBER.fullmatch(name) else (True, name)

    return tuple(sorted(set(names), key=order))


def _check_positive(chosen: tuple[str, ...], names: list[str], required: bool) -> None:
    if not chosen or "" in chosen:
        raise InputError("--positive needs labels between commas, as in --positive 5,7,9.")
    folded = set(map(_gist, names))
    kinds = {bool(_NUMBER.fullmatch(name)) for name in names}
    for name in chosen:
        # A later file may lack the label, but not spell it or its fellows in another way.
        respelt = _gist(name) in folded or bool(_NUMBER.fullmatch(name)) not in kinds
        if name not in names and (required or respelt):
            raise InputError(
                f"No point has the positive label {name!r}. The labels are "
                f"{listed(_sorted(names))}: choose among them with --positive."
            )
    if required and set(names) <= set(chosen):
        raise InputError("--positive takes in every label. Leave out those of the other class.")
