"""Compiling a layer's forward or backward pass."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from derivations.codegen.passes import Signature, committed
from numeric.kernels import cache
from numeric.pieces import read_piece

_IMPORTS = """\
from derivations.errors import InputError
from numeric.cores import thread_count
from numeric.kernels.threads import run_together
"""


def runtime(bits: int, between: str) -> str:
    """All that printed passes call. `between` provides the threads and the error type."""
    scalars = "primitives", f"elementary_float{bits}", "expansions"
    pieces = [read_piece("prelude"), between, *map(read_piece, (*scalars, "stages", "blas"))]
    return "\n\n".join([f"BITS = {bits}\n", *pieces])


@lru_cache(maxsize=256)
def source_of(signature: Signature) -> str:
    piece = committed().get(signature)
    return read_piece(piece) if piece else signature.source()


@lru_cache(maxsize=256)
def planner(signature: Signature, bits: int, direction: str) -> Callable[..., Callable[..., Any]]:
    """From C-contiguous arrays of the working types, to the pass for all arrays just like them.

    Each direction is a module of its own, so that `forward` alone compiles nothing else.
    """
    source = f"{runtime(bits, _IMPORTS)}\n\n{source_of(signature)}\n\n{direction}_loops()\n"
    return getattr(cache.load("layer", source), f"{direction}_plan")  # type: ignore[no-any-return]
