"""The variables of a .mat file of version 5 to 7: numbers, text, sparse matrices and flat cells.

SciPy's reader trusts the types and sizes in the file, and one changed byte can crash the process.
Here a damaged file raises one of NumPy's or Python's ordinary errors.
"""

import math
import os
import struct
import zlib
from collections.abc import Iterator
from io import BufferedReader
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backproof.file_readers.limits import FilePath, check_shape, check_size
from derivations.errors import InputError

_HEADER = 128
_HEAD = 2**12  # bytes of a variable that are sure to hold its name
_BLOCK = 2**11  # unpacks to about 2 MiB at most

# The types of elements.
_NUMBERS = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}
_TEXT_BITS = {1: 8, 2: 8, 16: 8, 4: 16, 17: 16, 18: 32}
_MATRIX, _COMPRESSED = 14, 15
# The classes and flags of matrices.
_CELL, _CHAR, _SPARSE, _NUMERIC, _OPAQUE = 1, 4, 5, range(6, 16), 17
_LOGICAL, _COMPLEX = 0x200, 0x800

Element = tuple[int, memoryview]


class MatFile:
    """`order` is the file's byte order, "<" or ">"."""

    def __init__(self, path: FilePath, order: str) -> None:
        self._path, self._order = path, order
        self.places: dict[str, int] = {}
        with open(path, "rb") as file:
            file.seek(_HEADER)
            while (place := file.tell()) < os.path.getsize(path):
                parts = self._elements(self._variable(file, _HEAD))
                self.places[self._describe(parts)[2]] = place
        self.places.pop("", None)  # where MATLAB keeps the contents of its objects

    def load(self, name: str) -> NDArray[Any]:
        with open(self._path, "rb") as file:
            file.seek(self.places[name])
            return self._matrix(self._variable(file), name)

    def _variable(self, file: BufferedReader, most: int | None = None) -> memoryview:
        """The next variable's contents, or at least `most` bytes of them."""
        kind, size = struct.unpack(self._order + "II", file.read(8))
        end = file.tell() + size
        if end > os.path.getsize(self._path) or kind not in (_MATRIX, _COMPRESSED):
            raise EOFError
        if kind == _MATRIX:
            check_size(self._path, size)
            contents = bytearray(min(size, most or size))
            file.readinto(contents)
        else:
            contents = bytearray()
            for block in self._unpacked(file, end, most):
                contents += block
        file.seek(end)
        return memoryview(contents)[8 * (kind == _COMPRESSED) :]

    def _unpacked(self, file: BufferedReader, end: int, most: int | None) -> Iterator[bytes]:
        unpacker, total, stated = zlib.decompressobj(), 0, 0
        while not unpacker.eof and (most is None or total < most):
            if not (packed := file.read(min(_BLOCK, end - file.tell()))):
                raise EOFError
            block = unpacker.decompress(packed)
            if not total and block:  # the stated size, which refuses a bomb before it is unpacked
                stated = 8 + struct.unpack_from(self._order + "II", block)[1]
                check_size(self._path, 0 if most else stated)
            if (total := total + len(block)) > stated + 7:
                raise EOFError
            yield block

    def _elements(self, data: memoryview) -> Iterator[Element]:
        at = 0
        while at < len(data):
            kind, size = struct.unpack_from(self._order + "II", data, at)
            if kind >> 16:  # up to four bytes share the tag's eight
                yield kind & 0xFFFF, data[at + 4 : at + 8][: kind >> 16]
                at += 8
            else:
                yield kind, data[at + 8 : at + 8 + size]
                at += 8 + size + -size % 8

    def _numbers(self, element: Element) -> NDArray[Any]:
        values = np.frombuffer(element[1], self._order + _NUMBERS[element[0]])
        return values.astype(values.dtype.newbyteorder("="), copy=False)

    def _describe(self, parts: Iterator[Element]) -> tuple[int, list[int], str]:
        flags = int(self._numbers(next(parts))[0])
        shape = [] if flags & 0xFF == _OPAQUE else list(map(int, self._numbers(next(parts))[:65]))
        return flags, shape, str(next(parts)[1], "utf-8", "replace")

    def _matrix(self, data: memoryview, name: str, in_cell: bool = False) -> NDArray[Any]:
        parts = self._elements(data)
        flags, shape, _ = self._describe(parts)
        kind = flags & 0xFF
        check_shape(self._path, shape, 8 if kind in (_SPARSE, _CELL) else 1)
        if flags & _COMPLEX:
            raise InputError(f"{name} in {self._path} holds complex numbers. Save real({name}).")
        if kind in _NUMERIC:
            return self._numbers(next(parts)).reshape(shape, order="F")
        if kind == _CHAR:
            return self._rows(next(parts), shape) if all(shape) else np.array([], str)
        if kind == _SPARSE and not in_cell:
            return self._dense(parts, shape, bool(flags & _LOGICAL))
        if kind == _CELL and not in_cell:
            cells = (self._matrix(cell, name, True) if cell else np.empty(0) for _, cell in parts)
            entries = [
                cell.item() if cell.size == 1 else None if cell.size else "" for cell in cells
            ]
            if None not in entries:
                return np.array(entries).reshape(shape, order="F")
        raise InputError(
            f"{name} in {self._path} is a struct, an object or a cell of arrays. Save a matrix, "
            f"or cellstr({name}) for text."
        )

    def _rows(self, element: Element, shape: list[int]) -> NDArray[Any]:
        bits, rows = _TEXT_BITS[element[0]], math.prod(shape[:-1])
        codec = f"utf-{bits}" + ("" if bits == 8 else "-le" if self._order == "<" else "-be")
        units = np.frombuffer(element[1], f"u{bits // 8}")
        if len(units) == math.prod(shape):
            return np.array(
                [row.tobytes().decode(codec, "replace") for row in units.reshape(-1, rows).T]
            )
        # The shape counts characters, not the bytes that encode them.
        characters = np.array(list(str(element[1], codec, "replace")), "U1")
        return np.array(["".join(row) for row in characters.reshape(shape[-1], rows).T])

    def _dense(self, parts: Iterator[Element], shape: list[int], logical: bool) -> NDArray[Any]:
        rows, starts = self._numbers(next(parts)), self._numbers(next(parts))[: shape[1] + 1]
        count = int(starts[-1])
        # MATLAB mislabels the type of a logical matrix's values, which are all true.
        values = np.ones(min(count, len(rows)), "u1") if logical else self._numbers(next(parts))
        lengths: NDArray[Any] = np.diff(starts.astype(np.int64))
        if (
            starts[0]
            or count > len(rows)
            or min(rows[:count].min(initial=0), lengths.min(initial=0)) < 0
        ):
            raise EOFError
        dense = np.zeros(shape, values.dtype)
        dense[rows[:count], np.repeat(np.arange(shape[1]), lengths)] = values[:count]
        return dense
