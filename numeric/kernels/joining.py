"""Joining generated pieces into the two modules that an evaluation runs.

The network's loops and products do not depend on the objective and take longest to compile, so
they form a module of their own, which calls the objective's loops by address.
"""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import ModuleType

from numeric.kernels import cache
from numeric.objective import Objective
from numeric.pieces import GENERATED, formula_source, read_piece


@lru_cache(maxsize=16)
def network_module(bits: int, folder: Path = GENERATED) -> ModuleType:
    """`accumulate` and `finish`, for any objective, depth and widths."""
    pieces = _read(folder, "tiles", "products", "layer", "network")
    width = f"VECTOR_BITS = {vector_bits()}\n"
    return cache.load("network", _join(bits, folder, [width, *pieces]))


def vector_bits() -> int:
    """How wide the vectors of the matrix products are on this processor."""
    from llvmlite.binding import get_host_cpu_features

    with suppress(RuntimeError):  # LLVM cannot list the features of every processor
        if get_host_cpu_features().get("avx512f"):
            return 512
    return 256


@lru_cache(maxsize=256)
def objective_module(objective: Objective, bits: int, folder: Path = GENERATED) -> ModuleType:
    """The C functions `activate`, `pull_back`, `head` and `penalise` of one objective."""
    pieces = [
        *_read(folder, "primitives", f"elementary_float{bits}", "expansions"),
        formula_source(objective, folder),
        *_read(folder, "loops", "loops_softmax" if objective.softmax else "loops_elementwise"),
    ]
    return cache.load("objective", _join(bits, folder, pieces))


def _read(folder: Path, *names: str) -> list[str]:
    return [read_piece(name, folder=folder) for name in names]


def _join(bits: int, folder: Path, pieces: list[str]) -> str:
    return "\n\n".join([f"BITS = {bits}\n", *_read(folder, "prelude"), *pieces])
