"""Files of named arrays: .npz and .mat."""

import io
import math
import os
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backproof.file_readers.limits import ZIP, FilePath, check_shape, check_size, first_bytes
from backproof.file_readers.matlab import MatFile
from derivations.errors import InputError

Loader = Callable[[str], NDArray[Any]]

_MAT_ORDERS = {b"IM": "<", b"MI": ">"}
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_OTHER_MAT = (b"MATLAB 7.3", b"# Created by Octave", b"# name: ", b"Octave-1-", b"\x89HDF")


@dataclass(frozen=True)
class Arrays:
    """Only the arrays that are asked for are loaded."""

    names: list[str]
    load: Loader


def named_arrays(path: FilePath) -> Arrays | None:
    """None if the file is neither an .npz nor a .mat, by its contents and by its name."""
    start, name = first_bytes(path), os.fspath(path).lower()
    if start.startswith(_OTHER_MAT):
        raise InputError(
            f"{path} is in HDF5 (MATLAB 7.3) or in Octave's own format. Save it with `save -v7`."
        )
    if start.startswith(ZIP + b"\x03\x04") or name.endswith(".npz"):
        with _damage(path, "an .npz"):
            names = [n.removesuffix(".npy") for n in zip_names(path) if n.endswith(".npy")]
        return Arrays(names, lambda entry: _npz_entry(path, entry))
    if (start.startswith(b"MATLAB") and start[126:] in _MAT_ORDERS) or name.endswith(".mat"):
        return _mat_arrays(path, start)
    return None


def zip_names(path: FilePath) -> list[str]:
    """The entries of a zip archive that is within the limits."""
    with _damage(path, "an .npz or PyTorch"), zipfile.ZipFile(path) as archive:
        check_size(path, sum(entry.file_size for entry in archive.infolist()))
        # zipfile unpacks the other methods without regard to the stated size.
        if any(entry.compress_type not in _ZIP_METHODS for entry in archive.infolist()):
            raise InputError(
                f"{path} is damaged, or packed in a way that NumPy and PyTorch do not use. Save it "
                "again with them."
            )
        return archive.namelist()


@contextmanager
def _damage(path: FilePath, kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except (InputError, MemoryError):
        raise
    except Exception:  # the parsers fail on a damaged file with errors of almost any type
        raise InputError(
            f"{path} is not {kind} file, or is truncated or damaged. Copy or save it again."
        ) from None


def _npz_entry(path: FilePath, name: str) -> NDArray[Any]:
    npy = np.lib.format
    with _damage(path, "an .npz"), zipfile.ZipFile(path) as archive:
        info = archive.getinfo(f"{name}.npy")
        with archive.open(info) as entry:
            old = npy.read_magic(entry) == (1, 0)
            shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
                entry
            )
            if dtype.hasobject:
                raise InputError(
                    f"{name} in {path} holds Python objects, which are never unpickled. Save "
                    f"{name}.astype(float), or {name}.astype(str) for text."
                )
            # NumPy would allocate whatever the header asks for.
            if entry.tell() + math.prod(shape) * dtype.itemsize != info.file_size:
                raise EOFError
            check_shape(path, shape, dtype.itemsize)
            entry.seek(0)
            array = np.asarray(npy.read_array(entry, allow_pickle=False))
            # A long double may be finite, and yet beyond float64.
            return array.astype(np.float64) if array.dtype.char == "g" else array


def _mat_arrays(path: FilePath, start: bytes) -> Arrays:
    with _damage(path, "a .mat"):
        # A file of version 4 starts with a small number, and so with a zero byte.
        if 0 in start[:4]:
            names, load = _old_mat(path)
        else:
            file = MatFile(path, _MAT_ORDERS[start[126:]])
            names, load = list(file.places), file.load
    return Arrays(names, _damage(path, "a .mat")(load))


def _old_mat(path: FilePath) -> tuple[list[str], Loader]:
    """Version 4, which has no header, and which SciPy reads in plain Python."""
    from scipy.io import loadmat

    check_size(path, os.path.getsize(path))
    file = io.BytesIO(Path(path).read_bytes())  # unlike a file, it allocates no more than it has
    variables = loadmat(file)

    def load(name: str) -> NDArray[Any]:
        value = variables[name]
        check_shape(path, value.shape, value.dtype.itemsize)
        return np.asarray(value.toarray() if hasattr(value, "toarray") else value)

    return list(variables), load
