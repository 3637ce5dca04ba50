"""Saved counterexamples and notebooks. A notebook is only read: its cells are never run."""

import json
from importlib import import_module

from tests.stress.fuzz.changes import sometimes_spoilt, spoil_bytes, spoil_text, spoilt_json
from tests.stress.fuzz.data_files import written
from tests.stress.fuzz.harness import Target

COUNTEREXAMPLE = {
    "format": 1,
    "kind": "backproof-counterexample",
    "objective": {"hidden": "tanh", "penalty": "lam/(2*m)", "penalize_bias": False},
    "dtype": "float32",
    "thetas": [[[1.0, 0.5], [0.0, 2.0]], [[0.5, 1.0, -1.0]]],
    "X": [[1.0], [2.0]],
    "Y": [[0.0], [1.0]],
    "lam": 1.0,
}
CELLS = (
    "%matplotlib inline\nimport numpy as np\n",
    "def cost(w):\n    %time J = w**2\n    return J\n",
)
CODE = (
    "%time ",
    "%%time\n",
    "!ls\n",
    "!ls\n" * 3000,
    "print 1\n",
    "-" * 9000,
    "1+" * 9000,
    "'''",
    "\f",
)


def counterexample(rng):
    if rng.random() < 0.2:
        return spoil_bytes(rng, json.dumps(COUNTEREXAMPLE).encode())
    return spoilt_json(rng, COUNTEREXAMPLE)


def replay(content):
    from backproof import compare
    from backproof.stored import counterexamples

    saved = counterexamples.read(written({"case.json": content}))
    case = saved.case
    str(
        compare(
            1.0, case.thetas, case.thetas, case.X, case.Y, case.lam, saved.objective, saved.dtype
        )
    )


def notebook(rng):
    sources = (spoil_text(rng, cell, CODE) if rng.random() < 0.5 else cell for cell in CELLS)
    document = {
        "cells": [{"cell_type": "code", "source": s.splitlines(keepends=True)} for s in sources],
        "metadata": {"kernelspec": {"language": "python"}, "language_info": {"version": "3.11"}},
        "nbformat": 4,
    }
    if rng.random() < 0.5:
        return spoilt_json(rng, document)
    return sometimes_spoilt(rng, json.dumps(document).encode(), 0.2)


def read_notebook(content):
    from backproof.code_loading.sources import read_blocks

    read_blocks(written({"lab.ipynb": content}))


def _warm_up():
    from backproof import compare

    thetas, X, Y = (COUNTEREXAMPLE[name] for name in ("thetas", "X", "Y"))
    compare(1.0, thetas, thetas, X, Y)


TARGETS = {
    "counterexample": Target(counterexample, replay, 2000, 10, _warm_up),
    "notebook": Target(
        notebook, read_notebook, 1000, 5, lambda: import_module("backproof.code_loading.notebooks")
    ),
}
