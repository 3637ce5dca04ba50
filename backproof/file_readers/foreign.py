"""Names intact files in formats that are not read, so that nobody looks for damage in them."""

import re
import zipfile
from contextlib import suppress

from backproof.file_readers.limits import GZIP, ZIP, FilePath, first_bytes, opened
from derivations.errors import InputError

_V7 = "Save it with `save -v7` and no other option."
_CSV = "Save the table as CSV."
_UNPACK = "Unpack it first."
_DOWNLOAD = "Download the file itself."

# How the file starts, what it is, and the fix.
_STARTS = (
    (rb"MATLAB 7\.3", "in HDF5 (MATLAB 7.3)", _V7),
    (rb"\x89HDF", "in HDF5", "Save it with numpy.savez, or in Octave with `save -v7`."),
    (rb"# Created by Octave|# name: .*\s+# type: |Octave-1-", "in Octave's own format", _V7),
    (rb"\x93NUMPY", "an .npy file of one unnamed array", "Name the arrays with numpy.savez."),
    (rb"\xd0\xcf\x11\xe0", "an Excel workbook (.xls) or another Office file", _CSV),
    (rb"PAR1\x15", "a Parquet file", _CSV),
    (rb"ARROW1\0", "an Arrow or Feather file", _CSV),
    (rb"SQLite format 3\0", "an SQLite database", _CSV),
    (rb"BZh[1-9]1AY", "packed with bzip2", _UNPACK),
    (rb"\xfd7zXZ", "packed with xz", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "packed with Zstandard", _UNPACK),
    (rb"(?i)\s*<(!doctype html|html)", "a web page", _DOWNLOAD),
    (rb"version https://git-lfs", "a Git LFS pointer", _DOWNLOAD),
)
# An entry by which a zip archive is known.
_ENTRIES = (
    (r"xl/workbook\.\w+", "an Excel workbook", _CSV),
    (r"content\.xml", "an OpenDocument workbook or document", _CSV),
    (r"model\.weights\.h5", "a Keras model", "Save its weights as Theta1, Theta2, ... in an .npz."),
)


def refuse_foreign(path: FilePath) -> None:
    """Raise InputError if the file, gzipped or not, is in a known format that is not read."""
    with opened(path) as file:
        start = file.read(128)
    gzipped = first_bytes(path).startswith(GZIP)
    found = [(what, fix) for pattern, what, fix in _STARTS if re.match(pattern, start)]
    if gzipped and start.startswith((b"MATLAB", ZIP + b"\3\4")):
        found.append(("a zip archive" if start.startswith(ZIP) else "a .mat file", _UNPACK))
    elif start.startswith(ZIP):
        found += _archive(path)
    if found:
        what, fix = found[0]
        packing = " and gzipped" if gzipped else ""
        raise InputError(f"{path} is {what}{packing}, which backproof does not read. {fix}")


def _archive(path: FilePath) -> list[tuple[str, str]]:
    names: list[str] = []
    with suppress(Exception), zipfile.ZipFile(path) as archive:  # its reader reports any damage
        names = archive.namelist()
    if not names or any(name.endswith((".npy", "data.pkl")) for name in names):
        return []
    known = [(w, fix) for entry, w, fix in _ENTRIES if any(re.fullmatch(entry, n) for n in names)]
    return known or [("a zip archive of other files than arrays", _UNPACK)]
