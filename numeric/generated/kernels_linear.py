# Generated from derivations/graph/layers.py by `backproof generate`. Do not edit.
# y[...,o] = sum(i, input[...,i] * weight[o,i]) + bias[o]


@kernel
def forward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(5), work: results(1),
    input: reals(2),
    weight: reals(2),
    bias: reals(1),
    y: results(2),
):
    parts, stride, len_n, len_i, len_o = sizes
    free = beyond(address(work), 0)
    y_term, free = array_at(free, (len_n, len_o)), beyond(free, len_n*len_o)
    if stage == 0 or stage == ALL:
        multiply(  # y_term[n, o] from input[n, i] * weight[o, i]
            matrix(y_term, 0, len_o, False),
            matrix(input, 0, len_i, False),
            matrix(weight, 0, len_i, True),
            len_n, len_o, len_i, False, part, parts,
        )
    if stage == 1 or stage == ALL:
        for n in share(len_n, part, parts):
            for o in range(len_o):
                y[n, o] = y_term[n, o] + bias[o]


def forward_plan(input, weight, bias):
    len_n = shape_of('input', input, 2)[0]
    len_i = shape_of('input', input, 2)[1]
    len_o = shape_of('weight', weight, 2)[0]
    require('input', input, (len_n, len_i))
    require('weight', weight, (len_o, len_i))
    require('bias', bias, (len_o,))
    loops, sizes, room = planned(
        forward_loops, (len_n, len_i, len_o),
        costs=[len_i*len_n*len_o/16, len_n*len_o],
        shared=lambda parts: [(len_n, len_o)],
        private=[],
    )

    def call(input, weight, bias):
        y = np.empty((len_n, len_o), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), input, weight, bias, y)
        return y

    return call


def forward(input, weight, bias):
    input = as_given('input', input, False)
    weight = as_given('weight', weight, False)
    bias = as_given('bias', bias, False)
    return forward_plan(input, weight, bias)(input, weight, bias)


@kernel
def backward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(5), work: results(1),
    d_y: reals(2),
    input: reals(2),
    weight: reals(2),
    bias: reals(1),
    d_input: results(2),
    d_weight: results(2),
    d_bias: results(1),
):
    parts, stride, len_n, len_o, len_i = sizes
    free = beyond(address(work), 0)
    d_bias_parts, free = array_at(free, (parts, len_o)), beyond(free, len_o*parts)
    if (stage == 0 or stage == ALL) and part == 0:
        for each_part in range(parts):
            for o in range(len_o):
                d_bias_parts[each_part, o] = real(0.0)
    if stage == 1 or stage == ALL:
        for n in share(len_n, part, parts):
            for o in range(len_o):
                d_bias_parts[part, o] = add(d_bias_parts[part, o], d_y[n, o])
    if stage == 2 or stage == ALL:
        multiply(  # d_input[n, i] from d_y[n, o] * weight[o, i]
            matrix(d_input, 0, len_i, False),
            matrix(d_y, 0, len_o, False),
            matrix(weight, 0, len_i, False),
            len_n, len_i, len_o, False, part, parts,
        )
    if stage == 3 or stage == ALL:
        multiply(  # d_weight[o, i] from d_y[n, o] * input[n, i]
            matrix(d_weight, 0, len_i, False),
            matrix(d_y, 0, len_o, True),
            matrix(input, 0, len_i, False),
            len_o, len_i, len_n, False, part, parts,
        )
    if (stage == 4 or stage == ALL) and part == 0:
        for o in range(len_o):
            d_bias[o] = real(0.0)
        for each_part in range(parts):
            for o in range(len_o):
                d_bias[o] = add(d_bias[o], d_bias_parts[each_part, o])


def backward_plan(d_y, input, weight, bias):
    len_n = shape_of('d_y', d_y, 2)[0]
    len_o = shape_of('d_y', d_y, 2)[1]
    len_i = shape_of('input', input, 2)[1]
    require('d_y', d_y, (len_n, len_o))
    require('input', input, (len_n, len_i))
    require('weight', weight, (len_o, len_i))
    require('bias', bias, (len_o,))
    loops, sizes, room = planned(
        backward_loops, (len_n, len_o, len_i),
        costs=[0, len_n*len_o, len_i*len_n*len_o/16, len_i*len_n*len_o/16, 0],
        shared=lambda parts: [(parts, len_o)],
        private=[],
    )

    def call(d_y, input, weight, bias):
        d_input = np.empty((len_n, len_i), DTYPE)
        d_weight = np.empty((len_o, len_i), DTYPE)
        d_bias = np.empty((len_o,), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), d_y, input, weight, bias, d_input, d_weight, d_bias)
        return d_input, d_weight, d_bias

    return call


def backward(d_y, input, weight, bias):
    d_y = as_given('d_y', d_y, False)
    input = as_given('input', input, False)
    weight = as_given('weight', weight, False)
    bias = as_given('bias', bias, False)
    return backward_plan(d_y, input, weight, bias)(d_y, input, weight, bias)
