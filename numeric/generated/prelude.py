# Generated from derivations/codegen/templates/prelude.py.in by `backproof generate`. Do not edit.
"""What every joined file starts with. The line above it sets BITS to 32 or 64."""

import math  # noqa: F401

import numpy as np
from llvmlite import ir
from numba import cfunc, njit, types  # noqa: F401
from numba.core import cgutils
from numba.extending import intrinsic

# Numba can keep compiled code only for source that has a file.
CACHED = "__file__" in globals()
OPTIONS = {"error_model": "numpy", "fastmath": False}

REAL = types.float64 if BITS == 64 else types.float32
POINTER = types.CPointer(REAL)
INT = types.int64
IR_REAL = ir.DoubleType() if BITS == 64 else ir.FloatType()
real = np.float64 if BITS == 64 else np.float32

# An objective's loops are compiled apart from the network's, which calls them by address.
ACTIVATE = types.void(POINTER, POINTER, INT)
PULL_BACK = types.void(POINTER, POINTER, INT)
HEAD = types.void(POINTER, POINTER, POINTER, POINTER, POINTER, INT, INT)
PENALISE = types.void(POINTER, POINTER, POINTER, INT)

subroutine = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)
formula = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **OPTIONS)


def emit_multiply_add(builder, a, b, c):
    """a*b + c on scalars or vectors, fused where the processor can."""
    lanes = f"v{a.type.count}" if isinstance(a.type, ir.VectorType) else ""
    signature = ir.FunctionType(a.type, [a.type] * 3)
    name = f"llvm.fmuladd.{lanes}f{BITS}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [a, b, c])


@intrinsic
def at(typing, pointer, offset):
    return POINTER(POINTER, INT), lambda context, builder, _, args: builder.gep(args[0], args[1:])
