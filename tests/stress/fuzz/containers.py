"""Named arrays as .npz and .mat files, with wrong contents and with headers that lie."""

import io
import struct
import warnings
import zipfile
import zlib
from functools import cache

import numpy as np

from tests.stress.fuzz.changes import NUMBERS, sometimes_spoilt, spoil_bytes

SIZES = (*NUMBERS, 3, 4, -1, 2**62, 10**30)
BOMB = 2**27  # bytes, which is past the size that may be packed at any ratio


def odd_array(rng, array):
    array = np.asarray(array)
    if array.dtype.kind in "iuf" and rng.random() < 0.4:
        value = rng.choice((np.nan, np.inf, 1e308, -1e308, 5e-324, 0.5, -1, 2))
        array = array.astype(np.result_type(array, float))
        array.flat[: rng.choice((1, array.size))] = value
        return array
    types = ("?", "u1", ">i8", ">f4", "f2", "g", "c16", "U3", "S3", "M8[s]", "m8[s]", "V4", "i4,f4")
    return rng.choice(
        (
            *(array.T, array.ravel(), array[..., None], array.ravel()[:0], array.ravel()[:1]),
            *(np.ones(array.shape, rng.choice(types)), np.zeros(array.shape, rng.choice(types))),
            *(np.empty((0, 3)), np.empty((3, 0)), np.empty((2**25, 0)), np.array(1.0)),
            *(
                np.array(b"\xff"),
                np.array(["", "\0"]),
                np.array("x" * 5000),
                np.array("9**9**9**9"),
            ),
            *(array.astype(object), np.array([[1], "a"], object), np.array(["a", "bc"], object)),
            np.full(array.shape, np.finfo(np.longdouble).max),
        )
    )


def odd_arrays(rng, arrays):
    arrays = dict(arrays)
    for _ in range(rng.choice((0, 1, 1, 2))):
        name = rng.choice(list(arrays))
        if rng.random() < 0.15:
            other = rng.choice((name.lower(), name + "0", "X", "y", "Theta3", "a.weight", "hidden"))
            arrays[other] = arrays.pop(name)
        else:
            arrays[name] = odd_array(rng, arrays[name])
    return arrays


def npy(rng, array):
    buffer = io.BytesIO()
    if rng.random() < 0.9:
        np.save(buffer, array)
        return sometimes_spoilt(rng, buffer.getvalue(), 0.1)
    shape = tuple(rng.choices(SIZES, k=rng.choice((0, 1, 2, 2, 2, 70))))
    descr = rng.choice(("<f8", "|u1", "<U0", "|S0", "|V0", "<U99999999", "O", [], ("<f8", (0,))))
    header = {"descr": descr, "fortran_order": rng.random() < 0.3, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer, header)
    return buffer.getvalue() + bytes(rng.choice((0, 0, 8, 48)))


@cache
def _npz_bomb():
    buffer = io.BytesIO()
    np.savez_compressed(buffer, X=np.zeros((BOMB // 8, 8), "u1"))
    return buffer.getvalue()


def zipped(rng, entries):
    buffer = io.BytesIO()
    method = rng.choice((zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) * 20 + (zipfile.ZIP_BZIP2,))
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in entries.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return sometimes_spoilt(rng, buffer.getvalue(), 0.25)


def npz(rng, arrays):
    if rng.random() < 0.02:
        return sometimes_spoilt(rng, _npz_bomb(), 0.8)
    return zipped(rng, {f"{n}.npy": npy(rng, a) for n, a in odd_arrays(rng, arrays).items()})


@cache
def packed_zeros(wbits=15):
    return zlib.compress(bytes(BOMB), wbits=wbits)


def mat(rng, arrays):
    """Variables are spoilt before they are packed, or a checksum would catch every change."""
    from scipy.io import savemat
    from scipy.sparse import csc_matrix

    version, parts = rng.choice("45555"), []
    for name, array in odd_arrays(rng, arrays).items():
        value, buffer = np.asarray(array), io.BytesIO()
        if value.ndim == 2 and value.dtype == float and value.size and rng.random() < 0.3:
            value = rng.choice((csc_matrix(value), {"field": value}, value.astype(object)))
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                savemat(buffer, {name: value}, format=version)
        except (TypeError, ValueError, KeyError):  # the format cannot hold it
            continue
        part = buffer.getvalue()[128 * (version == "5") :]
        if rng.random() < 0.3:
            part = spoil_bytes(rng, part)
        elif rng.random() < 0.2:  # the shape
            at = 32 if version == "5" else 4
            part = part[:at] + struct.pack("<II", *rng.choices(NUMBERS, k=2)) + part[at + 8 :]
        if version == "5" and rng.random() < 0.4:
            packed = packed_zeros() if rng.random() < 0.01 else zlib.compress(part)
            part = struct.pack("<II", 15, len(packed)) + packed
        parts.append(part)
    header = b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM" if version == "5" else b""
    return sometimes_spoilt(rng, header + b"".join(parts), 0.1)
