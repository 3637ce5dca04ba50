"""Data files. The contents tell the format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backproof.file_readers.arrays import Arrays, named_arrays
from backproof.file_readers.idx import is_idx, labels_beside, read_idx
from backproof.file_readers.labels import NO_LABEL, as_labels
from backproof.file_readers.limits import FilePath, listed, opened, reading
from derivations.errors import InputError

HOW_TO_SAVE = "Save it with numpy.savez(FILE, X=X, y=y), one row of X for each point."


@dataclass(frozen=True, eq=False)
class Data:
    """X is n x d, finite, and in the type in which it was stored. y has n labels, if any.

    `input_range` follows from the format alone, never from the values. `features` are the names of
    a table's columns, and `notes` tell the user which columns were not taken as features.
    """

    X: NDArray[Any]
    y: NDArray[Any] | None = None
    input_range: tuple[float, float] | None = None
    features: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()


def read_data(
    path: FilePath, label: str | None = None, *, features: Sequence[str] | None = None
) -> Data:
    """`label` names the column, array or IDX file of the labels, or is "none".

    Given the `features` of a model or of another table, named columns are put in that order.
    """
    with reading(path):
        data = _read(path, label)
    X = data.X
    if X.dtype.kind not in "biuf":
        raise InputError(f"X in {path} holds {X.dtype}. Convert it to real numbers.")
    if X.ndim != 2:
        raise InputError(
            f"X in {path} has the shape {X.shape}. It needs one row for each point and one column "
            "for each feature: save X.reshape(len(X), -1)."
        )
    if not len(X):
        raise InputError(f"X in {path} has no rows. {HOW_TO_SAVE}")
    if not np.isfinite([X.min(initial=0), X.max(initial=0)]).all():
        row, column = np.argwhere(~np.isfinite(X))[0]
        raise InputError(
            f"X[{row}, {column}] in {path} is {X[row, column]}. Drop that row or fill it in."
        )
    if data.y is not None:
        y = as_labels(data.y, f" of {path}")
        if len(y) != len(X):
            mend = "Transpose X." if len(y) == X.shape[1] else "Give one label for each row."
            raise InputError(f"{path} has {len(X)} rows but {len(y)} labels. {mend}")
        data = replace(data, y=y)
    return ordered(data, features, path)


def _read(path: FilePath, label: str | None) -> Data:
    if (arrays := named_arrays(path, ("X", label or "y", "Y"))) is not None:
        return _from_arrays(path, arrays, label)
    with opened(path) as file:
        start = file.read(4)
    if is_idx(start):
        return _from_idx(path, label)
    from backproof.file_readers.tables import read_table

    X, y, features, notes = read_table(path, label)
    return Data(X, y, features=features, notes=notes)


def _from_arrays(path: FilePath, arrays: Arrays, label: str | None) -> Data:
    for name in ("X", label):
        if name not in (*arrays.names, None, NO_LABEL):
            raise InputError(
                f"{path} has no array named {name}; it has: {listed(arrays.names)}. {HOW_TO_SAVE}"
            )
    label = label or next((name for name in ("y", "Y") if name in arrays.names), NO_LABEL)
    return Data(arrays.load("X"), None if label == NO_LABEL else arrays.load(label))


def _from_idx(path: FilePath, label: str | None) -> Data:
    images = read_idx(path)
    if images.ndim == 1:
        raise InputError(f"{path} holds labels. Give the images file; its labels lie beside it.")
    labels = None if label == NO_LABEL else label or labels_beside(path)
    return Data(
        images.reshape(len(images), -1),
        read_idx(labels) if labels else None,
        {"uint8": (0.0, 255.0), "int8": (-128.0, 127.0)}.get(images.dtype.name),
    )


def ordered(data: Data, features: Sequence[str] | None, source: object) -> Data:
    """With its columns in the order of `features`, if both have names."""
    wanted = tuple(features or ())
    if not wanted or data.features in (None, wanted):
        return data
    own = {name.casefold(): column for column, name in enumerate(data.features or ())}
    if sorted(name.casefold() for name in wanted) != sorted(own) or len(own) != data.X.shape[1]:
        raise InputError(
            f"The features of {source} are {listed(data.features or ())}, but they should be "
            f"{listed(wanted)}. Rename its columns, and keep the labels out of them (--label)."
        )
    return replace(data, X=data.X[:, [own[name.casefold()] for name in wanted]], features=wanted)
