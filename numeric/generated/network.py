# Generated from derivations/codegen/templates/network.py.in by `backproof generate`. Do not edit.
"""The loops over parts, blocks and layers, for any depth and widths.

The samples are cut into parts, each with a gradient of its own, and a part into blocks that
fit the cache. A block is stored as units x samples, with its last sample repeated to fill a
panel; the repeats get a delta of zero. Wide inputs are not transposed but read in place, and an
entry of theirs that is not finite then shows in the first layer's gradient.
"""

LAYOUT = types.Array(INT, 1, "C", readonly=True)
DOUBLE = types.float64
VECTOR, TALLY = REAL[::1], DOUBLE[::1]
WEIGHTS = types.Array(REAL, 1, "C", readonly=True)
DATA = types.Array(REAL, 2, "C", readonly=True)

# The fields of a layout. The layers' widths follow, and then each hidden layer's `activate`.
FIELDS = ("pull_back", "head", "penalise", "block", "parts", "bias", "unpenalised", "in_place")
PULL_BACK_AT, HEAD_AT, PENALISE_AT, BLOCK, PARTS, BIAS, UNPENALISED, IN_PLACE = range(8)
WIDTHS = len(FIELDS)

LINE = 64
LARGEST = real(np.finfo(real).max)


def scratch_size(widths, block):
    """Ones, costs, four spare rows, labels, inputs, and two matrices for each further layer."""
    rows = 6 + widths[-1] + widths[0] + 2 * sum(widths[1:])
    return max(rows * block + PANEL, 2 * (max(widths) + 1))


def by_address(signature):
    """An intrinsic that calls a C function of this signature, given its address and arguments."""
    arguments = types.Tuple(signature.args)

    def emit(context, builder, _, args):
        values = cgutils.unpack_tuple(builder, args[1])
        function = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(args[0], function.as_pointer()), values)

    return intrinsic(lambda typing, address, values: (types.void(INT, arguments), emit))


activate, pull_back, head, penalise = map(by_address, (ACTIVATE, PULL_BACK, HEAD, PENALISE))


@intrinsic
def start_of(typing, array):
    def emit(context, builder, signature, args):
        return context.make_array(signature.args[0])(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), emit


@intrinsic
def next_line(typing, pointer):
    def emit(context, builder, _, args):
        address = builder.add(builder.ptrtoint(args[0], IR_INT), IR_INT(LINE - 1))
        return builder.inttoptr(builder.and_(address, IR_INT(-LINE)), args[0].type)

    return POINTER(POINTER), emit


@intrinsic
def take_ticket(typing, counter):
    """Add one to a counter that threads share, and return what it held."""

    def emit(context, builder, _, args):
        held = builder.atomic_rmw("fadd", args[0], ir.DoubleType()(1), "monotonic")
        return builder.fptosi(held, IR_INT)

    return INT(counter), emit


@subroutine
def load_block(out, source, count, padded, width, low, high):
    """Transpose `count` rows into `out`, and say whether all entries are in [low, high]."""
    inside = True
    whole_columns = width - width % LANES
    for first in range(0, count, PANEL):
        # A panel at a time: its rows are read from memory once, and whole lines are written.
        rows, panel = at(source, first * width), at(out, first)
        held = PANEL if first + PANEL <= count else count - first
        for i in range(held * width):
            inside &= (rows[i] >= low) & (rows[i] <= high)
        tiled = whole_columns if held == PANEL else 0
        for j in range(0, tiled, LANES):
            for i in range(0, PANEL, LANES):
                transpose_tile(at(panel, j * padded + i), padded, at(rows, i * width + j), width)
        for j in range(tiled, width):
            for i in range(PANEL):
                panel[j * padded + i] = rows[(i if i < held else held - 1) * width + j]
    return inside


@njit(
    types.void(LAYOUT, WEIGHTS, DATA, DATA, DOUBLE, DOUBLE, DOUBLE, VECTOR, TALLY, VECTOR),
    cache=CACHED,
    nogil=True,
    _nrt=False,
    **OPTIONS,
)
def accumulate(layout, weights, X, Y, lowest_label, highest_label, sum_slack, sums, tally, scratch):
    """Take parts until none is left; any number of threads may, each with its own scratch.

    tally[0] counts the parts taken. Part p leaves its cost in tally[1 + p], NaN if its data
    are out of range, and its gradient in the p-th stretch of `sums`. Unless `sum_slack` is
    infinite, each sample's labels must sum to 1 within it.
    """
    plan, layers = start_of(layout), (layout.size - WIDTHS) // 2
    # Without biases, b has no column and `ones` no row, so their products are empty.
    block, parts, bias = plan[BLOCK], plan[PARTS], plan[BIAS]
    m, features = X.shape
    outputs = Y.shape[1]
    unit_row = next_line(start_of(scratch))
    costs, spare, labels = at(unit_row, block), at(unit_row, 2 * block), at(unit_row, 6 * block)
    for j in range(block):
        unit_row[j] = real(1)

    for _ in range(parts):
        part = take_ticket(start_of(tally))
        if part >= parts:
            break
        gradient = at(start_of(sums), part * weights.size)
        for i in range(weights.size):
            gradient[i] = real(0)
        total, inside = 0.0, True
        # Parts meet between panels, so that only the last is padded.
        first = part * m // parts // PANEL * PANEL
        end = (part + 1) * m // parts // PANEL * PANEL if part + 1 < parts else m
        while first < end:
            count = block if first + block < end else end - first
            n = (count + PANEL - 1) // PANEL * PANEL
            ones = matrix(unit_row, bias, n, n)
            values = at(labels, outputs * n)
            x, y = at(start_of(X), first * features), at(start_of(Y), first * outputs)
            inputs = matrix(values, features, n, n)
            if plan[IN_PLACE]:
                inputs = transposed(matrix(x, count, features, features))
            else:
                inside &= load_block(values, x, count, n, features, -LARGEST, LARGEST)
            inside &= load_block(
                labels, y, count, n, outputs, real(lowest_label), real(highest_label)
            )
            if sum_slack <= LARGEST:
                for j in range(count):
                    label_sum = 0.0
                    for k in range(outputs):
                        label_sum += y[j * outputs + k]
                    inside &= abs(label_sum - 1) <= sum_slack
            first += count

            # Each layer has its logits, later its slopes, and then its values, later its deltas.
            offset, logits = 0, values
            for layer in range(layers):
                fan_in, units = plan[WIDTHS + layer], plan[WIDTHS + layer + 1]
                theta, step = at(start_of(weights), offset), fan_in + bias
                W, b = matrix(at(theta, bias), units, fan_in, step), matrix(theta, units, bias, step)
                A = matrix(values, fan_in, n, n) if layer else inputs
                logits = at(values, fan_in * n)
                values = at(logits, units * n)
                layer_logits(matrix(logits, units, n, n), W, b, A, ones)
                for j in range(A[2], n):
                    for k in range(units):
                        logits[k * n + j] = logits[k * n + count - 1]
                if layer < layers - 1:
                    activate(plan[WIDTHS + layers + 1 + layer], (logits, values, units * n))
                offset += units * step

            head(plan[HEAD_AT], (logits, labels, values, costs, spare, outputs, n))
            block_total = 0.0
            for j in range(count):
                block_total += costs[j]
            total += block_total
            for k in range(outputs):
                for j in range(count, n):
                    values[k * n + j] = real(0)

            for layer in range(layers - 1, -1, -1):
                fan_in, units = plan[WIDTHS + layer], plan[WIDTHS + layer + 1]
                step = fan_in + bias
                offset -= units * step
                theta, grad = at(start_of(weights), offset), at(gradient, offset)
                W, b = matrix(at(theta, bias), units, fan_in, step), matrix(theta, units, bias, step)
                D = matrix(values, units, n, n)
                values = at(values, -(units + fan_in) * n)
                A = matrix(values, fan_in, n, n) if layer else inputs
                layer_weights(matrix(at(grad, bias), units, fan_in, step), W, b, A, D, ones)
                layer_biases(matrix(grad, units, bias, step), W, b, A, D, ones)
                if layer > 0:
                    layer_inputs(A, W, b, D, ones)
                    pull_back(plan[PULL_BACK_AT], (values, at(values, -fan_in * n), fan_in * n))
        start_of(tally)[1 + part] = total if inside else math.nan


@njit(
    DOUBLE(LAYOUT, WEIGHTS, DOUBLE, DOUBLE, VECTOR, TALLY, VECTOR),
    cache=CACHED,
    nogil=True,
    _nrt=False,
    **OPTIONS,
)
def finish(layout, weights, data_weight, penalty_factor, sums, tally, scratch):
    """Add the parts in their fixed order, then the penalty, and return J.

    The gradient is left in the first stretch of `sums`. The result is NaN
    if a weight or an entry of the gradient is not finite.
    """
    plan, layers = start_of(layout), (layout.size - WIDTHS) // 2
    parts, skipped = plan[PARTS], plan[UNPENALISED]
    data, penalties, finite, offset = 0.0, 0.0, True, 0
    for part in range(parts):
        data += start_of(tally)[1 + part]
    for layer in range(layers):
        step = plan[WIDTHS + layer] + plan[BIAS]
        values, slopes = start_of(scratch), at(start_of(scratch), step)
        for _ in range(plan[WIDTHS + layer + 1]):
            theta, grad = at(start_of(weights), offset), at(start_of(sums), offset)
            offset += step
            for part in range(1, parts):
                other = at(grad, part * weights.size)
                for j in range(step):
                    grad[j] += other[j]
            for j in range(step):
                grad[j] = real(data_weight * grad[j])
            # Without a penalty, a weight whose square overflows must not make J a NaN.
            if penalty_factor != 0:
                penalise(plan[PENALISE_AT], (theta, values, slopes, step))
                row_total = 0.0
                for j in range(skipped, step):
                    row_total += values[j]
                    grad[j] = real(grad[j] + penalty_factor * slopes[j])
                penalties += row_total
            for j in range(step):
                finite &= (abs(theta[j]) <= LARGEST) & (abs(grad[j]) <= LARGEST)
    return data_weight * data + penalty_factor * penalties if finite else math.nan
