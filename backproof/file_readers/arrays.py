"""Files of named arrays: .npz and .mat."""

import math
import os
import struct
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backproof.file_readers.limits import ZIP, FilePath, check_size, first_bytes
from derivations.errors import InputError

_MAT_COMPRESSED = 15
_MAT_BLOCK = 2**11  # unpacks to about 2 MiB at most
_OTHER_MAT = (b"MATLAB 7.3", b"# Created by Octave", b"# name: ", b"Octave-1-", b"\x89HDF")


@dataclass(frozen=True)
class Arrays:
    """Only the arrays that are asked for are loaded."""

    names: list[str]
    load: Callable[[str], NDArray[Any]]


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
    if (start.startswith(b"MATLAB") and start[126:] in (b"IM", b"MI")) or name.endswith(".mat"):
        from scipy.io import whosmat

        with _damage(path, "a .mat"):
            _measure_mat(path, start)
            shapes = {entry: shape for entry, shape, _ in whosmat(path, appendmat=False)}
        return Arrays(list(shapes), lambda entry: _mat_entry(path, entry, shapes[entry]))
    return None


def zip_names(path: FilePath) -> list[str]:
    """The entries of a zip archive that is within the limits."""
    with _damage(path, "an .npz or PyTorch"), zipfile.ZipFile(path) as archive:
        check_size(path, sum(entry.file_size for entry in archive.infolist()))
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
            check_size(path, math.prod(shape))
            entry.seek(0)
            return np.asarray(npy.read_array(entry, allow_pickle=False))


def _measure_mat(path: FilePath, start: bytes) -> None:
    """Walk the variables, which state no unpacked size, before SciPy unpacks any into memory."""
    length = total = os.path.getsize(path)
    check_size(path, length)
    if not start.startswith(b"MATLAB"):
        return  # version 4 has no compression
    with open(path, "rb") as file:
        file.seek(len(start))
        while file.tell() < length:
            kind, size = struct.unpack("<II" if start.endswith(b"IM") else ">II", file.read(8))
            end = file.tell() + size
            if end > length:
                raise EOFError
            unpacker = zlib.decompressobj()
            while kind == _MAT_COMPRESSED and file.tell() < end:
                total += len(unpacker.decompress(file.read(min(_MAT_BLOCK, end - file.tell()))))
                check_size(path, total)
            file.seek(end)


def _mat_entry(path: FilePath, name: str, shape: tuple[int, ...]) -> NDArray[Any]:
    from scipy.io import loadmat

    with _damage(path, "a .mat"):
        check_size(path, math.prod(shape))
        value = loadmat(path, appendmat=False, variable_names=[name])[name]
        if hasattr(value, "toarray"):
            check_size(path, math.prod(shape) * value.dtype.itemsize)
            value.check_format(full_check=True)
            return np.asarray(value.toarray())
        if value.dtype == object and all(cell.size == 1 for cell in value.flat):
            return np.array([cell.item() for cell in value.flat]).reshape(value.shape)
        return np.asarray(value)
