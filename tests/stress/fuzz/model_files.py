"""Model files: our own .npz, plain .npz and .mat, safetensors and PyTorch's."""

import io
import json
import zipfile
from importlib import import_module

from tests.stress.fuzz.changes import ODD_TEXT, sometimes_spoilt, spoilt_json
from tests.stress.fuzz.data_files import fork_mat_workers, written
from tests.stress.fuzz.harness import Target

THETAS = {"Theta1": [[0.5, 1, -2], [0, 0.25, 3]], "Theta2": [[-1.0, 2, 4]]}
OWN = {"backproof_model": 1, "hidden": "tanh", "classes": ["rest", "5"], "positive": ["5"]}
OWN |= {"input_range": [0.0, 255.0], "features": ["a", "b"], **THETAS}
STATE = {"0.weight": [[1, -2], [0.25, 3]], "0.bias": [0.5, 0], "2.weight": [[2.0, 4]]}


def _state(rng):
    if rng.random() < 0.8:
        return STATE
    prefix = rng.choice(("fc", "", "a.", *ODD_TEXT[7:10], "9" * 5000))
    if rng.random() < 0.7:
        return {prefix + name: value for name, value in STATE.items()}
    names = (f"{k:b}".translate({48: "a", 49: "b"}) if prefix else k for k in range(600))
    return {f"{name}.weight": [[1.0]] for name in list(names)[: rng.choice((9, 500, 600))]}


def arrays(rng):
    from tests.stress.fuzz import containers

    suffix = rng.choice(("npz", "npz", "mat"))
    content = getattr(containers, suffix)(rng, rng.choice((OWN, OWN, THETAS, STATE)))
    return rng.choice((None, "tanh", "tanh")), {f"model.{suffix}": content}


def safetensors(rng):
    import numpy as np

    from tests.stress.fuzz.containers import SIZES

    header, body = {"__metadata__": {"hidden": "tanh"}}, b""
    name_of_type, size = rng.choice((("F64", 8), ("F32", 4), ("F16", 2), ("BF16", 2), ("I64", 8)))
    for name, value in _state(rng).items():
        shape = list(np.shape(value))
        data = bytes(rng.choices(b"\0\1\x3f\x3f\x7f\xff", k=np.size(value) * size))
        if rng.random() < 0.05:
            shape, data = [*rng.choices(SIZES, k=rng.choice((1, 2, 70))), 0], b""
        offsets = [len(body), len(body := body + data)]
        header[name] = {"dtype": name_of_type, "shape": shape, "data_offsets": offsets}
    text = spoilt_json(rng, header) if rng.random() < 0.4 else json.dumps(header).encode()
    content = len(text).to_bytes(8, "little") + text + body
    return None, {"model.safetensors": sometimes_spoilt(rng, content, 0.2)}


def pytorch(rng):
    import torch

    from tests.stress.fuzz.containers import zipped

    state = {name: torch.tensor(value) for name, value in _state(rng).items()}
    if rng.random() < 0.6:
        tensor = state[name := rng.choice(list(state))]
        vast = torch.ones(1).expand(rng.choice((2**13, 2**14, 2**30)), 2**14)
        state[name] = rng.choice(
            (
                *(tensor.to(rng.choice((torch.int8, torch.bfloat16, torch.cfloat))), tensor * 1e39),
                *(tensor.to_sparse(), tensor.to("meta"), tensor[0], tensor[:0], tensor[None], vast),
                *(None, "text", 3, [1, 2], [[1], [2, 3]], [tensor], {"model": {}}, tensor.shape),
            )
        )
    buffer, as_zip = io.BytesIO(), rng.random() < 0.8
    saved = rng.choice((state, state, state, {"model": state}, [state]))
    torch.save(saved, buffer, _use_new_zipfile_serialization=as_zip)
    if not as_zip:
        return "relu", {"model.pt": sometimes_spoilt(rng, buffer.getvalue())}
    with zipfile.ZipFile(buffer) as archive:
        entries = {n: sometimes_spoilt(rng, archive.read(n), 0.05) for n in archive.namelist()}
    return "relu", {"model.pt": zipped(rng, entries)}


def read(case):
    """Whatever is read must also survive our own format."""
    import numpy as np

    from backproof.file_readers.models import read_model, write_model

    model = read_model(written(case[1]), case[0])
    assert all(np.isfinite(theta).all() for theta in model.thetas)
    write_model("copy.npz", model)
    try:
        copy = read_model("copy.npz")
    except ValueError as error:
        raise AssertionError(f"The copy is refused: {error}") from None
    assert all(map(np.array_equal, copy.thetas, model.thetas)) and copy.hidden == model.hidden


def _importing(*modules):
    ours = ("derivations.expressions", "backproof.file_readers.models.state_dicts")
    return lambda: (fork_mat_workers(), *map(import_module, (*modules, *ours)))


TARGETS = {
    "model": Target(arrays, read, 1500, 5, _importing("scipy.io")),
    "safetensors": Target(safetensors, read, 1500, 5, _importing("safetensors")),
    "pytorch": Target(pytorch, read, 600, 5, _importing("torch")),
}
