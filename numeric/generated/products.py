# Generated from derivations/codegen/templates/products.py.in by `backproof generate`. Do not edit.
"""Products of strided matrices. A matrix is (pointer, rows, columns, row step, column step)."""

MATRIX = types.Tuple((POINTER, INT, INT, INT, INT))
# A large product goes by bands of tiles and slices of its depth, whose operands stay in cache.
BAND_TILES, DOT_BAND_TILES, SLICE_DEPTH = 9, 16, 256


@intrinsic
def matrix(typing, pointer, rows, columns, row_step):
    def emit(context, builder, _, args):
        return context.make_tuple(builder, MATRIX, [*args, IR_INT(1)])

    return MATRIX(POINTER, INT, INT, INT), emit


@intrinsic
def transposed(typing, operand):
    def emit(context, builder, _, args):
        fields = [builder.extract_value(args[0], i) for i in (0, 2, 1, 4, 3)]
        return context.make_tuple(builder, MATRIX, fields)

    return MATRIX(MATRIX), emit


@njit(
    types.void(MATRIX, REAL, MATRIX, MATRIX, types.boolean),
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    **OPTIONS,
)
def multiply(out, scale, left, right, add):
    """Store scale * left @ right in `out`, or add it. Spare columns of either are left alone."""
    c, rows, _, c_row, _ = out
    a, _, _, a_row, a_column = left
    b, depth, columns, b_row, b_column = right
    if b_column == 1 and columns % PANEL == 0:
        # Tiles of nearly equal height: a last tile of one row would wait on its own sums.
        tiles = (rows + PANEL_ROWS - 1) // PANEL_ROWS
        least, taller = rows // tiles, rows % tiles
        slices = 1 + depth // SLICE_DEPTH
        for piece in range(slices):
            k = piece * depth // slices
            length, adding = (piece + 1) * depth // slices - k, add or piece > 0
            for first in range(0, tiles, BAND_TILES):
                last = first + BAND_TILES if first + BAND_TILES < tiles else tiles
                for j in range(0, columns, PANEL):
                    for tile in range(first, last):
                        i = tile * least + (tile if tile < taller else taller)
                        panel_tile(
                            at(c, i * c_row + j), c_row, scale,
                            at(a, i * a_row + k * a_column), a_row, a_column,
                            at(b, k * b_row + j), b_row,
                            least + (tile < taller), length, adding,
                        )  # fmt: skip
    elif a_column == 1 and b_row == 1 and depth % LANES == 0:
        for i in range(0 if add else rows):
            for j in range(columns):
                c[i * c_row + j] = real(0)
        tiles = (rows + DOT_ROWS - 1) // DOT_ROWS
        least, taller = rows // tiles, rows % tiles
        for first in range(0, tiles, DOT_BAND_TILES):
            last = first + DOT_BAND_TILES if first + DOT_BAND_TILES < tiles else tiles
            j = 0
            while j < columns:
                width = DOT_COLUMNS if j + DOT_COLUMNS <= columns else 1
                for tile in range(first, last):
                    i = tile * least + (tile if tile < taller else taller)
                    dot_tile(
                        at(c, i * c_row + j), c_row, scale,
                        at(a, i * a_row), a_row,
                        at(b, j * b_column), b_column,
                        least + (tile < taller), width, depth // LANES,
                    )  # fmt: skip
                j += width
    else:
        raise ValueError("The layer step asks for a product in a layout that has no kernel.")
