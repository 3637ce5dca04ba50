# Generated from derivations/codegen/templates/blas.py.in by `backproof generate`. Do not edit.
"""Matrix products by SciPy's BLAS. A matrix is (pointer, stride, whether it is stored transposed)."""

from numba.extending import get_cython_function_address


def blas_symbol(name):
    """A routine is called by name, because compiled code that holds an address cannot be cached."""
    symbol = f"scipy_cython_{name}"
    binding.add_symbol(symbol, get_cython_function_address("scipy.linalg.cython_blas", name))
    return symbol


GEMM = blas_symbol("dgemm" if BITS == 64 else "sgemm")
MATRIX = types.Tuple((POINTER, INT, types.boolean))
# OpenBLAS starts threads of its own above this many multiply-adds. They would compete with ours,
# and their number could change the result.
SIDE, TILE = 64, 64**3


@intrinsic
def matrix(typing, array, start, stride, transposed):
    def emit(context, builder, _, args):
        data = context.make_array(array)(context, builder, args[0]).data
        return context.make_tuple(builder, MATRIX, [builder.gep(data, args[1:2]), *args[2:]])

    return MATRIX(array, INT, INT, types.boolean), emit


@intrinsic
def gemm(typing, flip_a, flip_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc):
    """Fortran takes every argument by address."""

    def emit(context, builder, _, args):
        pointers = [x if cgutils.is_pointer(x.type) else cgutils.alloca_once_value(builder, x) for x in args]
        signature = ir.FunctionType(ir.VoidType(), [x.type for x in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, signature, GEMM), pointers)

    letter, size = types.int8, types.int32
    operand = POINTER, size
    return types.void(letter, letter, size, size, size, REAL, *operand, *operand, REAL, *operand), emit


@njit(
    types.void(MATRIX, MATRIX, MATRIX, INT, INT, INT, types.boolean, INT, INT),
    cache=CACHED,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    **OPTIONS,
)
def multiply(out, left, right, rows, columns, depth, adding, part, parts):
    """Store left @ right in `out`, or add it, for this part's share of the tiles."""
    (c, c_stride, _), (a, a_stride, a_flipped), (b, b_stride, b_flipped) = out, left, right
    if (a_stride | b_stride | c_stride) >= 2**31:
        raise OverflowError("A matrix is too wide for BLAS.")
    across = (columns + SIDE - 1) // SIDE
    longest = TILE // (min(rows, SIDE) * min(columns, SIDE))
    slices = (depth + longest - 1) // longest
    tiles = (rows + SIDE - 1) // SIDE * across
    for tile in range(tiles * part // parts, tiles * (part + 1) // parts):
        i, j = tile // across * SIDE, tile % across * SIDE
        for piece in range(slices):
            k = depth * piece // slices
            # BLAS stores by columns, so it is given the transposed product.
            gemm(
                ord("T") if b_flipped else ord("N"), ord("T") if a_flipped else ord("N"),
                min(SIDE, columns - j), min(SIDE, rows - i), depth * (piece + 1) // slices - k, 1.0,
                at(b, j * b_stride + k if b_flipped else k * b_stride + j), b_stride,
                at(a, k * a_stride + i if a_flipped else i * a_stride + k), a_stride,
                1.0 if adding or piece else 0.0, at(c, i * c_stride + j), c_stride,
            )  # fmt: skip
