"""IDX, the format of MNIST."""

import math
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backproof.file_readers.limits import BLOCK, FilePath, check_size, opened, reading
from derivations.errors import InputError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(start: bytes) -> bool:
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in _TYPES and 1 <= start[3] <= 8


def read_idx(path: FilePath) -> NDArray[Any]:
    with reading(path), opened(path) as file:
        start = file.read(4)
        if not is_idx(start):
            raise InputError(f"{path} is not an IDX file. Copy it again.")
        sizes = file.read(4 * start[3])
        if len(sizes) < 4 * start[3]:
            raise EOFError
        shape, dtype = struct.unpack(f">{start[3]}I", sizes), np.dtype(_TYPES[start[2]])
        size = math.prod(max(length, 1) for length in shape) * dtype.itemsize
        mismatch = InputError(
            f"{path} is truncated or damaged: it does not hold the {' x '.join(map(str, shape))} "
            "values that its header states. Copy it again."
        )
        if not hasattr(file, "fileobj") and size > Path(path).stat().st_size:
            raise mismatch
        check_size(path, size)
        values = np.empty(shape, dtype)
        buffer = values.reshape(-1).view(np.uint8).data
        # In blocks, because gzip would make a second copy of one large read.
        filled = sum(file.readinto(buffer[i : i + BLOCK]) for i in range(0, len(buffer), BLOCK))
        if filled < size or file.read(1):
            raise mismatch
    return values if dtype.isnative else values.byteswap(inplace=True).view(dtype.newbyteorder())


def labels_beside(path: FilePath) -> Path | None:
    """train-labels-idx1-ubyte for train-images-idx3-ubyte, gzipped or not."""
    images = Path(path)
    if "images" not in images.name:
        return None
    name = re.sub(r"idx\d", "idx1", "labels".join(images.name.rsplit("images", 1)))
    other = name.removesuffix(".gz") if name.endswith(".gz") else f"{name}.gz"
    return next((file for file in map(images.with_name, (name, other)) if file.exists()), None)
