"""Files of named tensors: safetensors, and PyTorch's, of which only weights are loaded."""

import json
import math
import os
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backproof.file_readers.arrays import zip_names
from backproof.file_readers.limits import ZIP, FilePath, check_shape, check_size, first_bytes
from backproof.process.extras import install_advice
from derivations.errors import InputError
from derivations.process_state import warnings_ignored

_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "I64": "<i8", "BOOL": "?"}
_OLD_TORCH = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
_MOST_AXES = 64  # NumPy's limit
_SAVE = "Save the weights alone, with torch.save(model.state_dict(), FILE)."


def read_tensors(path: FilePath) -> tuple[Mapping[Any, Any], str | None]:
    """The tensors by name, and the activation if the file states it."""
    start = first_bytes(path)
    check_size(path, os.path.getsize(path))
    if start[8:9] == b"{":
        return _safetensors(path)
    zipped = start.startswith(ZIP) and any(n.endswith("data.pkl") for n in zip_names(path))
    if zipped or _OLD_TORCH in start:
        return _torch(path), None
    raise InputError(
        f"{path} is not a model file, or is damaged. Give an .npz, .mat, safetensors or PyTorch "
        "file. Pickles are never loaded: pass such a model to backproof.certify in Python."
    )


def as_array(tensor: Any, name: str) -> NDArray[Any]:
    """Widened to float64, which holds every narrower float exactly."""
    if not hasattr(tensor, "detach"):
        array = np.asarray(tensor if hasattr(tensor, "shape") else None)
        if not array.size or not (array.dtype.kind in "biuf" or array.dtype.name == "bfloat16"):
            raise InputError(f"{name} is not an array of real numbers, or is empty. Give weights.")
        return array.astype(np.float64)
    if not tensor.is_floating_point():
        raise InputError(f"{name} holds {tensor.dtype}. Give real, unquantised weights.")
    try:
        if tensor.numel() > 2**28:  # a view of one number can be vast
            raise InputError(f"{name} has more than the limit of {2**28} weights. Use fewer.")
        return np.asarray(tensor.detach().cpu().to_dense().double().numpy())
    except (RuntimeError, TypeError):
        raise InputError(f"{name} has no values yet. Load or train the weights first.") from None


def _safetensors(path: FilePath) -> tuple[dict[str, Any], str | None]:
    import safetensors

    content = Path(path).read_bytes()
    try:
        entries = safetensors.deserialize(content)  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError:
        raise InputError(f"{path} is truncated or damaged. Copy or save it again.") from None
    tensors = {}
    for name, entry in sorted(entries, key=lambda pair: pair[0]):
        if entry["dtype"] not in _TYPES:
            raise InputError(f"{name} in {path} holds {entry['dtype']}. Save it as float32.")
        check_shape(path, entry["shape"], 1)
        if len(entry["shape"]) > _MOST_AXES:
            raise EOFError
        values = np.frombuffer(entry["data"], _TYPES[entry["dtype"]])
        if entry["dtype"] == "BF16":  # the upper half of a float32
            values = (values.astype(np.uint32) << 16).view(np.float32)
        tensors[name] = values.reshape(entry["shape"])
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    metadata = header.get("__metadata__") or {}
    _check_aliases(path, metadata, tensors)
    return tensors, metadata.get("hidden")


def _check_aliases(path: FilePath, metadata: dict[str, str], tensors: dict[str, Any]) -> None:
    """Refuse a file from which `safetensors.torch.save_model` left tensors out.

    Of tensors that share memory it stores one, and records the others as {left out: stored}. It
    records a slice just as it does the whole, so the alias cannot be followed.
    """
    for name, stored in sorted(metadata.items()):
        is_parameter = name.rpartition(".")[2] in ("weight", "bias")
        if is_parameter and name not in tensors and stored in tensors:
            raise InputError(
                f"{name} is left out of {path} because it shares its memory with {stored}, and the "
                "file does not say whether it is all of that tensor or a part. Save each "
                "in full: save_file({k: v.contiguous().clone() for k, v in "
                "model.state_dict().items()}, FILE)."
            )


def _torch(path: FilePath) -> Mapping[Any, Any]:
    try:
        import torch
    except ImportError:
        raise InputError(
            f"{path} needs PyTorch. {install_advice('torch')}, or save the weights as safetensors."
        ) from None
    try:
        checked = torch.sparse.check_sparse_tensor_invariants()
        with warnings_ignored(), checked, open(path, "rb") as file:
            state = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path} holds Python objects, which are never unpickled. {_SAVE}"
        ) from None
    except Exception:  # a damaged file fails with errors of almost any type
        raise InputError(f"{path} is truncated, damaged or TorchScript. {_SAVE}") from None
    if not isinstance(state, Mapping):
        raise InputError(f"{path} holds a {type(state).__name__}, not a state dict. {_SAVE}")
    # A small file can hold vast views of one number, and vast sparse tensors.
    parts = [state, *(part for part in state.values() if isinstance(part, Mapping))]
    tensors = [t for part in parts for t in part.values() if isinstance(t, torch.Tensor)]
    check_size(path, sum(t.element_size() * math.prod(max(n, 1) for n in t.shape) for t in tensors))
    return state
