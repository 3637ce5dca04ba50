# Generated from derivations/graph/layers.py by `backproof generate`. Do not edit.
# input[...,c,h,w], weight[o,c,p,q]
# i = range((len(h) + 0 - 1*(len(p) - 1) - 1) // 1 + 1)
# j = range((len(w) + 0 - 1*(len(q) - 1) - 1) // 1 + 1)
# window[...,c,p,q,i,j] = input[..., c, 1*i + 1*p - 0, 1*j + 1*q - 0]
# y[...,o,i,j] = sum(c, p, q, window[...,c,p,q,i,j] * weight[o,c,p,q]) + bias[o]


@kernel
def forward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(11), work: results(1),
    input: reals(4),
    weight: reals(4),
    bias: reals(1),
    y: results(4),
):
    parts, stride, len_n, len_c, len_h, len_w, len_o, len_p, len_q, len_i, len_j = sizes
    free = beyond(address(work), thread * stride)
    window, free = array_at(free, (len_c, len_p, len_q, len_i, len_j)), beyond(free, len_c*len_i*len_j*len_p*len_q)
    y_term, free = array_at(free, (len_o, len_i, len_j)), beyond(free, len_i*len_j*len_o)
    if stage == 0 or stage == ALL:
        for n in share(len_n, part, parts):
            for c in range(len_c):
                for p in range(len_p):
                    for q in range(len_q):
                        for i in range(len_i):
                            for j in range(len_j):
                                window[c, p, q, i, j] = input[n, c, uint64(i + p), uint64(j + q)]
            multiply(  # y_term[o, i, j] from weight[o, c, p, q] * window[c, p, q, i, j]
                matrix(y_term, 0, len_i*len_j, False),
                matrix(weight, 0, len_c*len_p*len_q, False),
                matrix(window, 0, len_i*len_j, False),
                len_o, len_i*len_j, len_c*len_p*len_q, False, 0, 1,
            )
            prefetch(y, n, len_i*len_j*len_o)
            prefetch(input, n + 1, len_c*len_h*len_w)
            for o in range(len_o):
                for i in range(len_i):
                    for j in range(len_j):
                        y[n, o, i, j] = y_term[o, i, j] + bias[o]


def forward_plan(input, weight, bias):
    len_n = shape_of('input', input, 4)[0]
    len_c = shape_of('input', input, 4)[1]
    len_h = shape_of('input', input, 4)[2]
    len_w = shape_of('input', input, 4)[3]
    len_o = shape_of('weight', weight, 4)[0]
    len_p = shape_of('weight', weight, 4)[2]
    len_q = shape_of('weight', weight, 4)[3]
    len_i = len_h - len_p + 1
    len_j = -len_q + len_w + 1
    require('input', input, (len_n, len_c, len_h, len_w))
    require('weight', weight, (len_o, len_c, len_p, len_q))
    require('bias', bias, (len_o,))
    loops, sizes, room = planned(
        forward_loops, (len_n, len_c, len_h, len_w, len_o, len_p, len_q, len_i, len_j),
        costs=[len_c*len_i*len_j*len_n*len_o*len_p*len_q/16 + len_c*len_i*len_j*len_n*len_p*len_q + len_i*len_j*len_n*len_o],
        shared=lambda parts: [],
        private=[(len_c, len_p, len_q, len_i, len_j), (len_o, len_i, len_j)],
    )

    def call(input, weight, bias):
        y = np.empty((len_n, len_o, len_i, len_j), DTYPE)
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
    sizes: lengths(11), work: results(1),
    d_y: reals(4),
    input: reals(4),
    weight: reals(4),
    bias: reals(1),
    d_input: results(4),
    d_weight: results(4),
    d_bias: results(1),
):
    parts, stride, len_n, len_o, len_c, len_h, len_w, len_p, len_q, len_i, len_j = sizes
    free = beyond(address(work), 0)
    d_weight_parts, free = array_at(free, (parts, len_o, len_c, len_p, len_q)), beyond(free, len_c*len_o*len_p*len_q*parts)
    d_bias_parts, free = array_at(free, (parts, len_o)), beyond(free, len_o*parts)
    free = beyond(free, thread * stride)
    d_window, free = array_at(free, (len_c, len_p, len_q, len_i, len_j)), beyond(free, len_c*len_i*len_j*len_p*len_q)
    window, free = array_at(free, (len_c, len_p, len_q, len_i, len_j)), beyond(free, len_c*len_i*len_j*len_p*len_q)
    if (stage == 0 or stage == ALL) and part == 0:
        for each_part in range(parts):
            for o in range(len_o):
                for c in range(len_c):
                    for p in range(len_p):
                        for q in range(len_q):
                            d_weight_parts[each_part, o, c, p, q] = real(0.0)
                d_bias_parts[each_part, o] = real(0.0)
    if stage == 1 or stage == ALL:
        for n in share(len_n, part, parts):
            multiply(  # d_window[c, p, q, i, j] from weight[o, c, p, q] * d_y[n, o, i, j]
                matrix(d_window, 0, len_i*len_j, False),
                matrix(weight, 0, len_c*len_p*len_q, True),
                matrix(d_y, len_i*len_j*len_o*n, len_i*len_j, False),
                len_c*len_p*len_q, len_i*len_j, len_o, False, 0, 1,
            )
            for c in range(len_c):
                for h in range(len_h):
                    for w in range(len_w):
                        d_input[n, c, h, w] = real(0.0)
                for p in range(len_p):
                    for q in range(len_q):
                        for i in range(len_i):
                            for j in range(len_j):
                                d_input[n, c, uint64(i + p), uint64(j + q)] = add(d_input[n, c, uint64(i + p), uint64(j + q)], d_window[c, p, q, i, j])
                                window[c, p, q, i, j] = input[n, c, uint64(i + p), uint64(j + q)]
            prefetch(d_input, n, len_c*len_h*len_w)
            prefetch(d_y, n + 1, len_i*len_j*len_o)
            prefetch(input, n + 1, len_c*len_h*len_w)
            for o in range(len_o):
                for i in range(len_i):
                    d_bias_parts_so_far = d_bias_parts[part, o]
                    for j in range(len_j):
                        d_bias_parts_so_far = add(d_bias_parts_so_far, d_y[n, o, i, j])
                    d_bias_parts[part, o] = d_bias_parts_so_far
            multiply(  # d_weight_parts[part, o, c, p, q] from d_y[n, o, i, j] * window[c, p, q, i, j]
                matrix(d_weight_parts, len_c*len_o*len_p*len_q*part, len_c*len_p*len_q, False),
                matrix(d_y, len_i*len_j*len_o*n, len_i*len_j, False),
                matrix(window, 0, len_i*len_j, True),
                len_o, len_c*len_p*len_q, len_i*len_j, True, 0, 1,
            )
    if (stage == 2 or stage == ALL) and part == 0:
        for o in range(len_o):
            for c in range(len_c):
                for p in range(len_p):
                    for q in range(len_q):
                        d_weight[o, c, p, q] = real(0.0)
            d_bias[o] = real(0.0)
        for each_part in range(parts):
            for o in range(len_o):
                for c in range(len_c):
                    for p in range(len_p):
                        for q in range(len_q):
                            d_weight[o, c, p, q] = add(d_weight[o, c, p, q], d_weight_parts[each_part, o, c, p, q])
                d_bias[o] = add(d_bias[o], d_bias_parts[each_part, o])


def backward_plan(d_y, input, weight, bias):
    len_n = shape_of('d_y', d_y, 4)[0]
    len_o = shape_of('d_y', d_y, 4)[1]
    len_c = shape_of('input', input, 4)[1]
    len_h = shape_of('input', input, 4)[2]
    len_w = shape_of('input', input, 4)[3]
    len_p = shape_of('weight', weight, 4)[2]
    len_q = shape_of('weight', weight, 4)[3]
    len_i = len_h - len_p + 1
    len_j = -len_q + len_w + 1
    require('d_y', d_y, (len_n, len_o, len_i, len_j))
    require('input', input, (len_n, len_c, len_h, len_w))
    require('weight', weight, (len_o, len_c, len_p, len_q))
    require('bias', bias, (len_o,))
    loops, sizes, room = planned(
        backward_loops, (len_n, len_o, len_c, len_h, len_w, len_p, len_q, len_i, len_j),
        costs=[0, len_c*len_h*len_n*len_w + len_c*len_i*len_j*len_n*len_o*len_p*len_q/8 + 2*len_c*len_i*len_j*len_n*len_p*len_q + len_i*len_j*len_n*len_o, 0],
        shared=lambda parts: [(parts, len_o, len_c, len_p, len_q), (parts, len_o)],
        private=[(len_c, len_p, len_q, len_i, len_j), (len_c, len_p, len_q, len_i, len_j)],
    )

    def call(d_y, input, weight, bias):
        d_input = np.empty((len_n, len_c, len_h, len_w), DTYPE)
        d_weight = np.empty((len_o, len_c, len_p, len_q), DTYPE)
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
