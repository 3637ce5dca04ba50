import shutil
import struct
import subprocess

import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array, csr_array

from backproof.file_readers import matlab
from backproof.file_readers.arrays import named_arrays
from backproof.file_readers.data import read_data
from derivations.errors import InputError
from tests.support.forked import run_forked

MATRIX = np.array([[1.5, 0, -3], [0, 0, 7]])
KINDS = {
    "double": (MATRIX, MATRIX),
    "sparse": (csc_array(MATRIX), MATRIX),
    "text": (np.array(["bär", "cat"]), ["bär", "cat"]),
    "logical": (csc_array(MATRIX > 0), MATRIX > 0),
    "cube": (np.arange(24, dtype="i2").reshape(2, 3, 4),) * 2,
    "cells": (np.array([["ox", "", "cat"]], object), [["ox", "", "cat"]]),
}


@pytest.mark.parametrize("packed", [False, True])
def test_every_kind_of_variable_comes_back(tmp_path, packed):
    saved = {name: given for name, (given, _) in KINDS.items()} | {"struct": {"a": 1}, "z": 1j}
    savemat(tmp_path / "a.mat", saved, do_compression=packed)
    arrays = named_arrays(tmp_path / "a.mat")
    assert arrays.names == list(saved)
    for name, (_, expected) in KINDS.items():
        assert arrays.load(name).tolist() == np.asarray(expected).tolist()
    for name, words in {"struct": "a struct", "z": "complex"}.items():
        with pytest.raises(InputError, match=words):
            arrays.load(name)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["-v4", "-v6", "-v7"])
def test_what_octave_saves_comes_back(tmp_path, version):
    if not shutil.which("octave-cli"):
        pytest.skip("needs Octave")
    code = f"X = [1.5 0 -3; 0 0 7]; S = sparse(X); y = ['cat'; 'dog']; save {version} a.mat X S y"
    subprocess.run(
        ["octave-cli", "--norc", "--no-history", "--eval", code], cwd=tmp_path, check=True
    )
    arrays = named_arrays(tmp_path / "a.mat")
    assert [arrays.load(name).tolist() for name in "XSy"] == [
        *[MATRIX.tolist()] * 2,
        ["cat", "dog"],
    ]


def test_a_big_endian_file_is_read(tmp_path):
    matrix = struct.pack(">4I4IHH4s2I2d", 6, 8, 6, 0, 5, 8, 1, 2, 1, 1, b"X", 9, 16, 0.5, -2)
    header = b"MATLAB 5.0".ljust(124) + b"\1\0MI" + struct.pack(">II", 14, len(matrix))
    (tmp_path / "a.mat").write_bytes(header + matrix)
    assert named_arrays(tmp_path / "a.mat").load("X").tolist() == [[0.5, -2]]


def test_repeated_entries_of_a_sparse_matrix_add_up(tmp_path):
    X = csr_array(([1.0] * 4, [0, 1, 0, 1], [0, 3, 4]))
    savemat(tmp_path / "a.mat", {"X": X, "y": [0, 1]})
    assert read_data(tmp_path / "a.mat").X.tolist() == [[2, 1], [0, 1]]


def element(kind, content):
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)


def variable(array_class, *elements):
    return element(14, element(6, struct.pack("<II", array_class, 0)) + b"".join(elements))


def with_variable(path, extra):
    savemat(path, {"X": MATRIX})
    path.write_bytes(path.read_bytes() + extra)
    return path


def test_text_in_matlabs_16_bit_units_is_read(tmp_path):
    shape, text = element(5, struct.pack("<II", 2, 1)), element(4, "ä猫".encode("utf-16-le"))
    path = with_variable(tmp_path / "a.mat", variable(4, shape, element(1, b"y"), text))
    assert read_data(path).y.tolist() == ["ä", "猫"]


def test_text_that_octave_split_is_refused(tmp_path):
    shape, text = element(5, struct.pack("<II", 2, 2)), element(16, b"\xc3a\xa4b")
    with pytest.raises(InputError, match=r"cannot be decoded.*cellstr\(y\)"):
        read_data(with_variable(tmp_path / "a.mat", variable(4, shape, element(1, b"y"), text)))


def test_a_string_array_is_named_and_spoils_no_other_variable(tmp_path):
    number = variable(
        13, element(5, struct.pack("<II", 1, 1)), element(1, b""), element(6, b"1234")
    )
    texts = (element(1, text) for text in (b"y", b"MCOS", b"string"))
    arrays = named_arrays(with_variable(tmp_path / "a.mat", variable(17, *texts, number)))
    assert (arrays.names, arrays.load("X").tolist()) == (["X", "y"], MATRIX.tolist())
    with pytest.raises(InputError, match=r"y in .* an object.*cellstr"):
        arrays.load("y")


def test_a_file_that_crashes_scipy_is_called_damaged(tmp_path):
    shape, unknown_type = element(5, struct.pack("<II", 1, 1)), element(0, bytes(8))
    path = with_variable(tmp_path / "a.mat", variable(6, shape, element(1, b"y"), unknown_type))
    with pytest.raises(InputError, match="damaged"):
        read_data(path)


def test_a_size_that_lies_inside_a_cell_takes_no_memory(tmp_path):
    vast = variable(1, element(5, struct.pack("<II", 2**15, 2**15)), element(1, b""))
    cell = variable(1, element(5, struct.pack("<II", 1, 1)), element(1, b"y"), vast)
    with pytest.raises(InputError, match="damaged"):
        read_data(with_variable(tmp_path / "a.mat", cell))


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_no_changed_word_crashes_the_reader(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(matlab, "run_isolated", run_forked)
    savemat(path := tmp_path / "a.mat", {"X": KINDS[kind][0]})
    whole, refused = path.read_bytes(), 0
    for at in range(128, len(whole), 4):
        for word in (0, 200, 2**31 - 1, 2**32 - 1):
            path.write_bytes(whole[:at] + struct.pack("<I", word) + whole[at + 4 :])
            try:
                arrays = named_arrays(path)
                assert all(arrays.load(name).size < 1000 for name in arrays.names)
            except InputError:
                refused += 1
    assert refused > 10
