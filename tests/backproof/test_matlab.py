import shutil
import struct
import subprocess

import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array

from backproof.file_readers.arrays import named_arrays
from derivations.errors import InputError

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


@pytest.mark.parametrize("kind", KINDS)
def test_no_changed_word_crashes_the_reader(tmp_path, kind):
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
