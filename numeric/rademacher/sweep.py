"""The kernel of the enumeration. Its text is loaded through the kernel cache, not imported."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[np.float64]
LANES = 16  # the running maxima and minima then fill 8 of the 16 registers of AVX2


def _emit_spread(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The sum over j of max - min over f of tile[f, j] + shifts[f].

    LLVM leaves the plain loops scalar, so the vectors are spelt out. They suit any processor.
    """
    tile, shifts = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args, arguments, strict=True)
    )
    vector, index = ir.VectorType(ir.DoubleType(), LANES), ir.IntType(32)
    rows = builder.bitcast(tile.data, vector.as_pointer())
    top, bottom = (
        cgutils.alloca_once_value(builder, vector([start] * LANES)) for start in (-np.inf, np.inf)
    )
    with cgutils.for_range(builder, shifts.nitems) as loop:
        shift = builder.load(builder.gep(shifts.data, [loop.index]))
        single = builder.insert_element(vector(None), shift, index(0))
        everywhere = builder.shuffle_vector(single, single, ir.VectorType(index, LANES)(None))
        sums = builder.fadd(builder.load(builder.gep(rows, [loop.index]), align=8), everywhere)
        for slot, beats in ((top, ">"), (bottom, "<")):
            held = builder.load(slot)
            builder.store(builder.select(builder.fcmp_ordered(beats, held, sums), held, sums), slot)
    spread = builder.fsub(builder.load(top), builder.load(bottom))
    terms = [builder.extract_element(spread, index(j)) for j in range(LANES)]
    while len(terms) > 1:
        half = len(terms) // 2
        terms = list(map(builder.fadd, terms[:half], terms[half:]))
    return terms[0]


def _type_spread(typing: Any, tile: Any, shifts: Any) -> Any:
    return types.float64(tile, shifts), _emit_spread


_spread: Any = intrinsic(_type_spread)


def _sweep(tiles: Array, shifts: Array) -> float:
    """Every tile against every row of shifts. A max serves s, and a min serves -s."""
    total = 0.0
    for t in range(len(tiles)):
        tile, subtotal = tiles[t], 0.0
        for i in range(len(shifts)):
            subtotal += _spread(tile, shifts[i])
        total += subtotal
    return total


sweep = njit(
    "float64(float64[:, :, ::1], float64[:, ::1])",
    nogil=True,
    fastmath=False,
    cache="__file__" in globals(),
)(_sweep)
