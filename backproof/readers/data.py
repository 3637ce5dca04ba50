"""Data files."""

import os
import zipfile
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from derivations.errors import InputError

HOW_TO_SAVE = "Save the features with numpy.savez(FILE, X=X), one row for each point."


@dataclass(frozen=True, eq=False)
class Data:
    """X is n x d, finite, and in the type in which it was stored."""

    X: NDArray[Any]


def read_data(path: str | os.PathLike[str]) -> Data:
    """The array X of an .npz file."""
    X = _npz_entry(path, "X")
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
    return Data(X)


def _npz_entry(path: str | os.PathLike[str], name: str) -> NDArray[Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            if f"{name}.npy" in archive.namelist():
                with archive.open(f"{name}.npy") as entry:
                    return np.asarray(np.lib.format.read_array(entry, allow_pickle=False))
            held = ", ".join(entry.removesuffix(".npy") for entry in archive.namelist()[:8])
            fault = f"{path} has no array named {name}; it has: {held or 'nothing'}."
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Check the path."
        ) from None
    except MemoryError:
        raise InputError(f"{name} in {path} does not fit in memory. Use fewer rows.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        fault = f"{path} is not an .npz file, or is damaged."
    except ValueError as error:
        pickled = "allow_pickle" in str(error)
        state = "holds Python objects, which are never unpickled" if pickled else "is damaged"
        fault = f"{name} in {path} {state}."
    raise InputError(f"{fault} {HOW_TO_SAVE}")
