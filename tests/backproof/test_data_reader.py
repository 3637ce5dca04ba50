import numpy as np
import pytest

from backproof.readers.data import read_data
from derivations.errors import InputError


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("dtype", ["f2", ">f8", "u1", "bool"])
def test_features_come_back_as_stored(tmp_path, save, dtype):
    X = np.arange(6).reshape(3, 2).astype(dtype)
    save(tmp_path / "data.npz", X=X, notes=np.array([{}]))
    np.testing.assert_array_equal(read_data(tmp_path / "data.npz").X, X, strict=True)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x": np.ones((2, 2))}, "no array named X; it has: x"),
        ({"X": np.array([[{}]])}, "never unpickled"),
        ({"X": np.ones((2, 2), complex)}, "complex128"),
        ({"X": np.ones(3)}, "reshape"),
        ({"X": np.ones((0, 3))}, "no rows"),
        ({"X": np.array([[1, 2], [np.nan, 3]])}, r"X\[1, 0\]"),
    ],
)
def test_unusable_arrays_are_named(tmp_path, arrays, words):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(InputError, match=words):
        read_data(tmp_path / "data.npz")


def test_unusable_files_are_named(tmp_path):
    path = tmp_path / "data.npz"
    for unreadable in (path, tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_data(unreadable)
    np.savez(path, X=np.ones((9, 9)))
    whole = path.read_bytes()
    for damaged in (b"", b"1,2\n", whole[:-30], whole[:400] + b"x" + whole[401:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            read_data(path)
