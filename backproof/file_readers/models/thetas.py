"""Models as Theta1, Theta2, ...: our own versioned .npz, and plain .npz and .mat files."""

import io
import re
from typing import Any

import numpy as np

from backproof.file_readers.arrays import Arrays
from backproof.file_readers.limits import FilePath, listed
from backproof.file_readers.models.model import Model, activation
from derivations.errors import InputError
from numeric.files import write_atomically

VERSION = 1
_VERSION_KEY = "backproof_model"
_OPTIONAL = ("classes", "positive", "input_range", "features")
THETA = re.compile(r"[Tt]heta_?([0-9]{1,6})")


def write_model(path: FilePath, model: Model) -> None:
    entries: dict[str, Any] = {_VERSION_KEY: VERSION, "hidden": model.hidden}
    entries |= {f"Theta{k}": theta for k, theta in enumerate(model.thetas, start=1)}
    entries |= {name: value for name in _OPTIONAL if (value := getattr(model, name)) is not None}
    buffer = io.BytesIO()
    np.savez(buffer, **entries)
    try:
        write_atomically(path, buffer.getvalue())
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot write {path}: {cause}. Choose another path.") from None


def from_thetas(arrays: Arrays, hidden: str | None, source: object) -> Model:
    if _VERSION_KEY in arrays.names:
        _check_version(arrays.load(_VERSION_KEY), source)
    found = sorted((int(m[1]), name) for name in arrays.names if (m := THETA.fullmatch(name)))
    numbers = [number for number, _ in found]
    if not found or numbers not in (list(range(len(found))), list(range(1, len(found) + 1))):
        raise InputError(
            f"{source} needs the arrays Theta1, Theta2, ... with none left out; it has: "
            f"{listed(arrays.names)}. Each has a row for each unit, and the bias in column 0."
        )
    extras = {n: arrays.load(n).ravel() for n in ("hidden", *_OPTIONAL) if n in arrays.names}
    for name in ("hidden", "features"):  # a saved workspace may use these names for numbers
        if name in extras and (extras[name].dtype.kind not in "US" or not extras[name].size):
            del extras[name]
    stated = str(extras.pop("hidden").astype(str)[0]).strip() if "hidden" in extras else None
    rho = activation(stated, hidden, len(found), source)
    named: dict[str, Any] = extras
    return Model([arrays.load(name) for _, name in found], rho, **named)


def _check_version(stored: Any, source: object) -> None:
    if stored.size != 1 or stored.dtype.kind not in "iuf" or not stored.item() >= 1:
        raise InputError(f"The version of {source} is damaged. Copy or save the model again.")
    if stored.item() > VERSION:
        raise InputError(
            f"{source} is a model of version {stored.item():g}, and this backproof reads up to "
            f"version {VERSION}. Upgrade backproof."
        )
