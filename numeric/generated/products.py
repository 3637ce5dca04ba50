# Generated from derivations/codegen/templates/products.py.in by `backproof generate`. Do not edit.
"""Products of strided matrices. A matrix is (pointer, rows, columns, row step, column step)."""

MATRIX = types.Tuple((POINTER, INT, INT, INT, INT))
# Below this size in any dimension, packing the operands costs BLAS more than it gains.
BLAS_SIZE = 96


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


@intrinsic
def call_gemm(typing, address, arguments):
    """Call Fortran's gemm, which takes every argument by reference."""

    def emit(context, builder, _, args):
        references = []
        for position, value in enumerate(cgutils.unpack_tuple(builder, args[1])):
            if value.type == IR_INT:
                value = builder.trunc(value, ir.IntType(8 if position < 2 else 32))
            if not isinstance(value.type, ir.PointerType):
                value = cgutils.alloca_once_value(builder, value)
            references.append(value)
        signature = ir.FunctionType(ir.VoidType(), [value.type for value in references])
        builder.call(builder.inttoptr(args[0], signature.as_pointer()), references)

    return types.void(INT, arguments), emit


AS_STORED, TRANSPOSED = ord("N"), ord("T")


@njit(
    types.void(MATRIX, REAL, MATRIX, MATRIX, types.boolean, INT),
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    **OPTIONS,
)
def multiply(out, scale, left, right, add, gemm):
    """Store scale * left @ right in `out`, or add it. `gemm` is the address of BLAS's, or 0."""
    c, rows, columns, c_row, _ = out
    a, _, depth, a_row, a_column = left
    b, _, _, b_row, b_column = right
    if gemm != 0 and rows >= BLAS_SIZE and columns >= BLAS_SIZE and depth >= BLAS_SIZE:
        # Fortran reads each matrix as its transpose, so the operands change places.
        a_form, a_step = (AS_STORED, a_row) if a_column == 1 else (TRANSPOSED, a_column)
        b_form, b_step = (AS_STORED, b_row) if b_column == 1 else (TRANSPOSED, b_column)
        call_gemm(
            gemm,
            (
                b_form,
                a_form,
                columns,
                rows,
                depth,
                scale,
                b,
                b_step,
                a,
                a_step,
                real(add),
                c,
                c_row,
            ),
        )
    elif b_column == 1 and columns % PANEL == 0:
        # Tiles of nearly equal height: a last tile of one row would wait on its own sums.
        tiles = (rows + PANEL_ROWS - 1) // PANEL_ROWS
        least, taller = rows // tiles, rows % tiles
        for j in range(0, columns, PANEL):
            i = 0
            for tile in range(tiles):
                height = least + (tile < taller)
                panel_tile(
                    at(c, i * c_row + j),
                    c_row,
                    scale,
                    at(a, i * a_row),
                    a_row,
                    a_column,
                    at(b, j),
                    b_row,
                    height,
                    depth,
                    add,
                )
                i += height
    elif add and a_column == 1 and b_row == 1 and depth % LANES == 0:
        tiles = (rows + DOT_ROWS - 1) // DOT_ROWS
        least, taller = rows // tiles, rows % tiles
        j = 0
        while j < columns:
            width = DOT_COLUMNS if j + DOT_COLUMNS <= columns else 1
            i = 0
            for tile in range(tiles):
                height = least + (tile < taller)
                dot_tile(
                    at(c, i * c_row + j),
                    c_row,
                    scale,
                    at(a, i * a_row),
                    a_row,
                    at(b, j * b_column),
                    b_column,
                    height,
                    width,
                    depth // LANES,
                )
                i += height
            j += width
    else:
        raise ValueError("The layer step asks for a product in a layout that has no kernel.")
