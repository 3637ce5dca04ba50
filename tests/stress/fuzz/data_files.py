"""Data files: tables, .npz and .npy, .mat and IDX, plain and gzipped."""

import gzip
import struct
from importlib import import_module
from pathlib import Path

from tests.stress.fuzz.changes import NUMBERS, sometimes_spoilt, spoil_text
from tests.stress.fuzz.harness import Target

DATA = {"X": [[1.5, -2.0], [0.25, 300.0], [4.0, 0.5]], "y": [[0.0], [1.0], [0.0]]}
CELLS = ("1", "-2", "0.5", "1,5", "1.200", "3e2", "1e-400", "true", "", "NA", "cat", "Total", "y")
HEADERS = ("a", "b", "label", "y", "x", "id", "", "#", "0", "1", "class")


def gzipped(rng, content):
    from tests.stress.fuzz.containers import packed_zeros

    if rng.random() < 0.7:
        return content
    bomb = packed_zeros(31) if rng.random() < 0.01 else b""
    return sometimes_spoilt(rng, gzip.compress(content, mtime=0) + bomb)


def table(rng):
    width, separator = rng.randint(1, 5), rng.choice(",,;\t| ")
    kinds = [rng.sample(CELLS[: rng.choice((3,) * 9 + (13,))], 2) for _ in range(width)]
    rows = [[rng.choice(kind) for kind in kinds] for _ in range(rng.choice((0, 1, 3, 8, 250)))]
    if rng.random() < 0.5:
        rows.insert(0, [*"abcd"[: width - 1], "label"])
    for _ in range(rng.choice((0, 0, 0, 1, 2))):
        rows.insert(0, rng.choices(HEADERS, k=rng.choice((width, width, width, 1, width + 1))))
    text = rng.choice(("\n", "\r\n", "\r")).join(map(separator.join, rows))
    if rng.random() < 0.5:
        text = spoil_text(rng, text, (*CELLS, *',;\t| "\n', separator * 20_000, "\n" * 300))
    content = text.encode(
        rng.choice(("utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252")), "replace"
    )
    label = rng.choice((None, "last", "none", "1") * 4 + ("y", "", "9"))
    return label, {"data.csv": gzipped(rng, sometimes_spoilt(rng, content, 0.1))}


def arrays(suffix):
    def make(rng):
        from tests.stress.fuzz import containers

        if suffix == "npz" and rng.random() < 0.05:
            return None, {"data.npy": containers.npy(rng, DATA["X"])}
        content = getattr(containers, suffix)(rng, DATA)
        return rng.choice((None, None, None, "none", "X")), {f"data.{suffix}": content}

    return make


def idx(rng):
    def file(shape):
        code, size = rng.choice(((8, 1), (8, 1), (9, 1), (11, 2), (12, 4), (13, 4), (14, 8)))
        body = bytes(rng.choices(b"\0\1\x7f\xf0\xff", k=size * 3 * 4 ** (len(shape) > 1)))
        if rng.random() < 0.3:
            shape = rng.choices((*NUMBERS, 3), k=rng.choice((0, 1, 2, 3, 8, 9)))
        content = struct.pack(f">HBB{len(shape)}I", 0, code, len(shape), *shape) + body
        return gzipped(rng, sometimes_spoilt(rng, content, 0.2))

    return None, {"images-idx3-ubyte": file((3, 2, 2)), "labels-idx1-ubyte": file((3,))}


def written(files):
    """Write them all, and name the first."""
    for name, content in files.items():
        Path(name).write_bytes(content)
    return Path(next(iter(files)))


def read(case):
    import numpy as np

    from backproof.file_readers.data import read_data
    from backproof.file_readers.labels import encode

    data = read_data(written(case[1]), case[0])
    assert data.X.ndim == 2 and len(data.X) and np.isfinite(data.X.astype(float)).all()
    assert data.y is None or len(encode(data.y)[0]) == len(data.X)


def fork_mat_workers():
    """A new Python for each .mat file would make the run forty times as long."""
    from backproof.file_readers import matlab
    from tests.support.forked import run_forked

    matlab.run_isolated = run_forked


def _warm_up():
    fork_mat_workers()
    for module in ("scipy.io", "backproof.file_readers.data", "backproof.file_readers.tables"):
        import_module(module)


TARGETS = {
    "table": Target(table, read, 3000, 5, _warm_up),
    "npz": Target(arrays("npz"), read, 2000, 5, _warm_up),
    "mat": Target(arrays("mat"), read, 3000, 5, _warm_up),
    "idx": Target(idx, read, 2000, 5, _warm_up),
}
