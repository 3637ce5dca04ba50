# Generated from derivations/codegen/templates/tiles.py.in by `backproof generate`. Do not edit.
"""Tiles of a product or a transpose, held in vector registers and written as LLVM IR.

VECTOR_BITS is set when the pieces are joined. With 256, a tile of a product has twelve
accumulators, which with its operands fills the sixteen registers of AVX2; LLVM splits the vectors
for processors with narrower ones. AVX-512 has 32 registers, so its tiles are taller.
"""

LANES = VECTOR_BITS // BITS
PANEL = 2 * LANES  # whole cache lines
PANEL_ROWS, DOT_ROWS = (9, 5) if VECTOR_BITS == 512 else (6, 3)
DOT_COLUMNS = 4
IR_VECTOR = ir.VectorType(IR_REAL, LANES)
IR_INT, IR_LANE = ir.IntType(64), ir.IntType(32)


def emit_address(builder, pointer, *terms):
    """pointer + the sum of index * step over the terms."""
    for term in terms:
        index, step = (IR_INT(n) if isinstance(n, int) else n for n in term)
        pointer = builder.gep(pointer, [builder.mul(index, step)])
    return pointer


def emit_load(builder, pointer, kind=IR_VECTOR):
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


def emit_store(builder, vector, pointer):
    builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=1)


def emit_shuffle(builder, a, b, lanes):
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(IR_LANE, len(lanes)), lanes))


def emit_broadcast(builder, scalar, lanes=LANES):
    vector = builder.insert_element(IR_VECTOR(None), scalar, IR_LANE(0))
    return emit_shuffle(builder, vector, vector, [0] * lanes)


def emit_exchange(builder, a, b, size):
    """Swap the odd runs of `size` lanes in a with the even runs in b."""
    upper = [LANES + j - size if j & size else j for j in range(LANES)]
    return emit_shuffle(builder, a, b, upper), emit_shuffle(
        builder, a, b, [j + size for j in upper]
    )


def emit_lane_sums(builder, vectors):
    """One vector with the sum of each of `vectors`, whose number is a power of two."""
    count, size = len(vectors), 1
    while size < count:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [builder.fadd(*emit_exchange(builder, a, b, size)) for a, b in pairs]
        size *= 2
    (vector,) = vectors
    while (half := vector.type.count // 2) >= count:
        low = emit_shuffle(builder, vector, vector, list(range(half)))
        high = emit_shuffle(builder, vector, vector, list(range(half, 2 * half)))
        vector = builder.fadd(low, high)
    return vector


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
                # The rows stay in registers while the four columns pass through.
                sums = emit_sums(builder, width, height, vectors, right, left)
                scales = emit_broadcast(builder, scale, width)
                for i in range(height):
                    target = emit_address(builder, out, (i, out_step))
                    row = emit_lane_sums(builder, [sums[j, i] for j in range(width)])
                    held = emit_load(builder, target, row.type)
                    emit_store(builder, emit_multiply_add(builder, scales, row, held), target)

    return types.void(POINTER, INT, REAL, POINTER, INT, POINTER, INT, INT, INT, INT), emit


@intrinsic
def transpose_tile(typing, out, out_step, source, source_step):
    """Transpose LANES x LANES entries by exchanging ever larger off-diagonal squares."""

    def emit(context, builder, _, args):
        out, out_step, source, source_step = args
        lanes = range(LANES)
        rows = [emit_load(builder, emit_address(builder, source, (i, source_step))) for i in lanes]
        for size in (1 << bit for bit in range(LANES.bit_length() - 1)):
            for i in (i for i in lanes if not i & size):
                rows[i], rows[i + size] = emit_exchange(builder, rows[i], rows[i + size], size)
        for i in lanes:
            emit_store(builder, rows[i], emit_address(builder, out, (i, out_step)))

    return types.void(POINTER, INT, POINTER, INT), emit
