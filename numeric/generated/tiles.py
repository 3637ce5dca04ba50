# Generated from derivations/codegen/templates/tiles.py.in by `backproof generate`. Do not edit.
"""Tiles of a product or a transpose, held in vector registers and written as LLVM IR.

A tile of a product has twelve accumulators, which with its operands fills the sixteen
registers of AVX2. LLVM splits the vectors for processors with narrower ones.
"""

LANES = 256 // BITS
PANEL = 2 * LANES  # one cache line
PANEL_ROWS = 6
DOT_ROWS, DOT_COLUMNS = 4, 3
IR_VECTOR = ir.VectorType(IR_REAL, LANES)
IR_INT, IR_LANE = ir.IntType(64), ir.IntType(32)


def emit_address(builder, pointer, *terms):
    """pointer + the sum of index * step over the terms."""
    for term in terms:
        index, step = (IR_INT(n) if isinstance(n, int) else n for n in term)
        pointer = builder.gep(pointer, [builder.mul(index, step)])
    return pointer


def emit_load(builder, pointer):
    return builder.load(builder.bitcast(pointer, IR_VECTOR.as_pointer()), align=1)


def emit_store(builder, vector, pointer):
    builder.store(vector, builder.bitcast(pointer, IR_VECTOR.as_pointer()), align=1)


def emit_shuffle(builder, a, b, lanes):
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(IR_LANE, len(lanes)), lanes))


def emit_broadcast(builder, scalar):
    vector = builder.insert_element(IR_VECTOR(None), scalar, IR_LANE(0))
    return emit_shuffle(builder, vector, vector, [0] * LANES)


def emit_lane_sum(builder, vector):
    while (half := vector.type.count // 2) >= 1:
        low = emit_shuffle(builder, vector, vector, list(range(half)))
        high = emit_shuffle(builder, vector, vector, list(range(half, 2 * half)))
        vector = builder.fadd(low, high)
    return builder.extract_element(vector, IR_LANE(0))


def emit_cases(builder, value, cases):
    """Yield each case with the builder inside the branch where `value` equals it."""
    for case in cases:
        with builder.if_then(builder.icmp_signed("==", value, IR_INT(case))):
            yield case


def emit_sums(builder, rows, columns, steps, left, right):
    """The vectors sum over k < steps of left(i, k) * right(j, k), by (i, j)."""
    cells = [(i, j) for i in range(rows) for j in range(columns)]
    sums = {cell: cgutils.alloca_once_value(builder, IR_VECTOR(None)) for cell in cells}
    with cgutils.for_range(builder, steps) as loop:
        rights = [right(j, loop.index) for j in range(columns)]
        for i in range(rows):
            factor = left(i, loop.index)
            for j in range(columns):
                total = emit_multiply_add(builder, factor, rights[j], builder.load(sums[i, j]))
                builder.store(total, sums[i, j])
    return {cell: builder.load(sums[cell]) for cell in cells}


@intrinsic
def panel_tile(typing, out, out_step, scale, a, a_row, a_column, b, b_row, rows, depth, add):
    """Up to PANEL_ROWS x PANEL entries of scale * a @ b, for b and out with contiguous rows."""

    def emit(context, builder, _, args):
        out, out_step, scale, a, a_row, a_column, b, b_row, rows, depth, add = args
        scale = emit_broadcast(builder, scale)

        def left(i, k):
            entry = builder.load(emit_address(builder, a, (i, a_row), (k, a_column)))
            return emit_broadcast(builder, entry)

        def right(j, k):
            return emit_load(builder, emit_address(builder, b, (j, LANES), (k, b_row)))

        for count in emit_cases(builder, rows, range(1, PANEL_ROWS + 1)):
            sums = emit_sums(builder, count, PANEL // LANES, depth, left, right)
            for adding in emit_cases(builder, add, (0, 1)):
                for (i, j), total in sums.items():
                    target = emit_address(builder, out, (i, out_step), (j, LANES))
                    if adding:
                        total = emit_multiply_add(builder, scale, total, emit_load(builder, target))
                    else:
                        total = builder.fmul(scale, total)
                    emit_store(builder, total, target)

    return types.void(POINTER, INT, REAL, POINTER, INT, INT, POINTER, INT, INT, INT, INT), emit


@intrinsic
def dot_tile(typing, out, out_step, scale, a, a_row, b, b_column, rows, columns, vectors):
    """Add up to DOT_ROWS x (1 or DOT_COLUMNS) entries, for contiguous rows of a and columns of b."""

    def emit(context, builder, _, args):
        out, out_step, scale, a, a_row, b, b_column, rows, columns, vectors = args

        def left(i, k):
            return emit_load(builder, emit_address(builder, a, (i, a_row), (k, LANES)))

        def right(j, k):
            return emit_load(builder, emit_address(builder, b, (j, b_column), (k, LANES)))

        for height in emit_cases(builder, rows, range(1, DOT_ROWS + 1)):
            for width in emit_cases(builder, columns, (1, DOT_COLUMNS)):
                for (i, j), lanes in emit_sums(
                    builder, height, width, vectors, left, right
                ).items():
                    target = emit_address(builder, out, (i, out_step), (j, 1))
                    total = emit_lane_sum(builder, lanes)
                    builder.store(
                        emit_multiply_add(builder, scale, total, builder.load(target)), target
                    )

    return types.void(POINTER, INT, REAL, POINTER, INT, POINTER, INT, INT, INT, INT), emit


@intrinsic
def transpose_tile(typing, out, out_step, source, source_step):
    """Transpose LANES x LANES entries by exchanging ever larger off-diagonal squares."""

    def emit(context, builder, _, args):
        out, out_step, source, source_step = args
        lanes = range(LANES)
        rows = [emit_load(builder, emit_address(builder, source, (i, source_step))) for i in lanes]
        for size in (1 << bit for bit in range(LANES.bit_length() - 1)):
            upper = [LANES + j - size if j & size else j for j in lanes]
            lower = [j + size for j in upper]
            rows = [
                emit_shuffle(builder, rows[i & ~size], rows[i | size], lower if i & size else upper)
                for i in lanes
            ]
        for i in lanes:
            emit_store(builder, rows[i], emit_address(builder, out, (i, out_step)))

    return types.void(POINTER, INT, POINTER, INT), emit
