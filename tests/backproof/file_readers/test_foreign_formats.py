import bz2
import gzip
import io
import lzma
import shutil
import subprocess
import zipfile

import numpy as np
import pytest

from backproof.file_readers.data import read_data
from backproof.file_readers.models import read_model
from derivations.errors import InputError

TABLE = b"a,label\n1,0\n2,1\n"


def archive(*names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as file:
        for name in names:
            file.writestr(name, TABLE)
    return buffer.getvalue()


def saved(save):
    save(buffer := io.BytesIO(), np.eye(2))
    return buffer.getvalue()


FILES = {
    "a.xlsx": (archive("[Content_Types].xml", "xl/workbook.xml"), "Excel workbook.*as CSV"),
    "renamed.csv": (archive("xl/workbook.bin"), "Excel workbook"),
    "a.ods": (archive("mimetype", "content.xml"), "OpenDocument"),
    "a.keras": (archive("config.json", "model.weights.h5"), "Keras"),
    "a.zip": (archive("a.csv"), "zip archive.*Unpack"),
    "a.npy": (saved(np.save), r"\.npy file.*savez"),
    "a.npz.gz": (gzip.compress(saved(np.savez)), "gzipped.*Unpack"),
    "a.csv.bz2": (bz2.compress(TABLE), "bzip2"),
    "a.csv.xz": (lzma.compress(TABLE), "xz"),
    "page.mat": (b"\n<!DOCTYPE html>\n<html>", "web page"),
    "pointer.npz": (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
}


def assert_named(path, words):
    for read in (read_data, read_model):
        with pytest.raises(InputError, match=f"{path.name} is .*{words}") as caught:
            read(path)
        assert "damaged" not in str(caught.value).replace(str(path), "")


@pytest.mark.parametrize("name", FILES)
def test_an_intact_file_in_another_format_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name][0])
    assert_named(tmp_path / name, FILES[name][1])


def test_octaves_other_formats_are_named(tmp_path):
    if not shutil.which("octave-cli"):
        pytest.skip("needs Octave")
    formats = {
        "-ascii": "plain text.*-ascii",
        "-ascii -double -tabs": "plain text",
        "-ascii -zip": "plain text",
        "-text": "Octave's own",
        "-binary": "Octave's own",
        "-zip": "Octave's own.*gzipped",
        "-binary -zip": "Octave's own.*gzipped",
        "-v6 -zip": "gzipped",
    }
    saves = "".join(f"save {flags} {k}.mat X\n" for k, flags in enumerate(formats))
    code = f"X = [1.5 0; -3 1]; save -ascii X.txt X\n{saves}"
    command = ["octave-cli", "--norc", "--no-history", "--eval", code]
    subprocess.run(command, cwd=tmp_path, check=True)
    for k, words in enumerate(formats.values()):
        assert_named(tmp_path / f"{k}.mat", words)
    assert read_data(tmp_path / "X.txt", "none").X.tolist() == [[1.5, 0], [-3, 1]]


def test_a_table_is_not_taken_for_the_format_that_it_starts_like(tmp_path):
    for name in ("PAR1", "BZh", "PK", "# name: x"):
        (tmp_path / "a.csv").write_bytes(name.encode() + TABLE[1:])
        assert read_data(tmp_path / "a.csv").X.tolist() == [[1], [2]]
