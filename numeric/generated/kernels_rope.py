# Generated from derivations/graph/layers.py by `backproof generate`. Do not edit.
# input[n,n2,t,2*k], cos[t,2*k], sin[t,2*k]
# d = range(2*len(k))
# turned[n,n2,t,d] = -input[n,n2,t,d + len(k)] if d < len(k) else input[n,n2,t,d - len(k)]
# y[n,n2,t,d] = cos[t,d] * input[n,n2,t,d] + turned[n,n2,t,d] * sin[t,d]


@kernel
def forward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(7),
    input: reals(4),
    cos_2: reals(2),
    sin_2: reals(2),
    y: results(4),
):
    parts, stride, len_n, len_n2, len_t, len_k, len_d = sizes
    if stage == 0 or stage == ALL:
        for row in share(len_n*len_n2, part, parts):
            n, n2 = divmod(row, len_n2)
            for t in range(len_t):
                for d in range(len_d):
                    turned = select(d < len_k, -(input[n, n2, t, uint64(d + len_k)] if inside(d + len_k, len_d) else real(0)), (input[n, n2, t, uint64(d - len_k)] if inside(d - len_k, len_d) else real(0)))
                    y[n, n2, t, d] = cos_2[t, d]*input[n, n2, t, d] + turned*sin_2[t, d]


def forward_plan(input, cos_2, sin_2):
    len_n = shape_of('input', input, 4)[0]
    len_n2 = shape_of('input', input, 4)[1]
    len_t = shape_of('input', input, 4)[2]
    len_k = shape_of('input', input, 4)[3] // 2
    len_d = 2*len_k
    require('input', input, (len_n, len_n2, len_t, len_d))
    require('cos_2', cos_2, (len_t, len_d))
    require('sin_2', sin_2, (len_t, len_d))
    loops, sizes, room = planned(
        forward_loops, (len_n, len_n2, len_t, len_k, len_d),
        costs=[2*len_d*len_n*len_n2*len_t],
        shared=lambda parts: [],
        private=[],
    )

    def call(input, cos_2, sin_2):
        y = np.empty((len_n, len_n2, len_t, len_d), DTYPE)
        loops(ALL, 0, 0, sizes, input, cos_2, sin_2, y)
        return y

    return call


def forward(input, cos_2, sin_2):
    input = as_given('input', input, False)
    cos_2 = as_given('cos_2', cos_2, False)
    sin_2 = as_given('sin_2', sin_2, False)
    return forward_plan(input, cos_2, sin_2)(input, cos_2, sin_2)


@kernel
def backward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(7), work: results(1),
    d_y: reals(4),
    input: reals(4),
    cos_2: reals(2),
    sin_2: reals(2),
    d_input: results(4),
    d_cos: results(2),
    d_sin: results(2),
):
    parts, stride, len_n, len_n2, len_t, len_k, len_d = sizes
    free = beyond(address(work), 0)
    d_cos_parts, free = array_at(free, (parts, len_t, len_d)), beyond(free, len_d*len_t*parts)
    d_sin_parts, free = array_at(free, (parts, len_t, len_d)), beyond(free, len_d*len_t*parts)
    free = beyond(free, thread * stride)
    d_input_term_3, free = array_at(free, (len_d,)), beyond(free, len_d)
    d_input_term_5, free = array_at(free, (len_d,)), beyond(free, len_d)
    if (stage == 0 or stage == ALL) and part == 0:
        for each_part in range(parts):
            for t in range(len_t):
                for d in range(len_d):
                    d_cos_parts[each_part, t, d] = real(0.0)
                    d_sin_parts[each_part, t, d] = real(0.0)
    if stage == 1 or stage == ALL:
        for row in share(len_n*len_n2, part, parts):
            n, n2 = divmod(row, len_n2)
            for t in range(len_t):
                for d in range(len_d):
                    d_input_term_3[d] = real(0.0)
                    d_input_term_5[d] = real(0.0)
                for d in range(len_d):
                    d_turned = sin_2[t, d]*d_y[n, n2, t, d]
                    d_input_term_2 = select(d < len_k, real(0.0), d_turned)
                    if inside(d - len_k, len_d):
                        d_input_term_3[uint64(d - len_k)] = add(d_input_term_3[uint64(d - len_k)], d_input_term_2)
                    d_input_term_4 = select(d < len_k, -d_turned, real(0.0))
                    if inside(d + len_k, len_d):
                        d_input_term_5[uint64(d + len_k)] = add(d_input_term_5[uint64(d + len_k)], d_input_term_4)
                for d in range(len_d):
                    d_input_term = cos_2[t, d]*d_y[n, n2, t, d]
                    d_input[n, n2, t, d] = d_input_term + d_input_term_3[d] + d_input_term_5[d]
                    d_cos_term = input[n, n2, t, d]*d_y[n, n2, t, d]
                    d_cos_parts[part, t, d] = add(d_cos_parts[part, t, d], d_cos_term)
                    turned = select(d < len_k, -(input[n, n2, t, uint64(d + len_k)] if inside(d + len_k, len_d) else real(0)), (input[n, n2, t, uint64(d - len_k)] if inside(d - len_k, len_d) else real(0)))
                    d_sin_term = turned*d_y[n, n2, t, d]
                    d_sin_parts[part, t, d] = add(d_sin_parts[part, t, d], d_sin_term)
    if (stage == 2 or stage == ALL) and part == 0:
        for t in range(len_t):
            for d in range(len_d):
                d_cos[t, d] = real(0.0)
                d_sin[t, d] = real(0.0)
        for each_part in range(parts):
            for t in range(len_t):
                for d in range(len_d):
                    d_cos[t, d] = add(d_cos[t, d], d_cos_parts[each_part, t, d])
                    d_sin[t, d] = add(d_sin[t, d], d_sin_parts[each_part, t, d])


def backward_plan(d_y, input, cos_2, sin_2):
    len_n = shape_of('d_y', d_y, 4)[0]
    len_n2 = shape_of('d_y', d_y, 4)[1]
    len_t = shape_of('d_y', d_y, 4)[2]
    len_k = shape_of('d_y', d_y, 4)[3] // 2
    len_d = 2*len_k
    require('d_y', d_y, (len_n, len_n2, len_t, len_d))
    require('input', input, (len_n, len_n2, len_t, len_d))
    require('cos_2', cos_2, (len_t, len_d))
    require('sin_2', sin_2, (len_t, len_d))
    loops, sizes, room = planned(
        backward_loops, (len_n, len_n2, len_t, len_k, len_d),
        costs=[0, 14*len_d*len_n*len_n2*len_t, 0],
        shared=lambda parts: [(parts, len_t, len_d), (parts, len_t, len_d)],
        private=[(len_d,), (len_d,)],
    )

    def call(d_y, input, cos_2, sin_2):
        d_input = np.empty((len_n, len_n2, len_t, len_d), DTYPE)
        d_cos = np.empty((len_t, len_d), DTYPE)
        d_sin = np.empty((len_t, len_d), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), d_y, input, cos_2, sin_2, d_input, d_cos, d_sin)
        return d_input, d_cos, d_sin

    return call


def backward(d_y, input, cos_2, sin_2):
    d_y = as_given('d_y', d_y, False)
    input = as_given('input', input, False)
    cos_2 = as_given('cos_2', cos_2, False)
    sin_2 = as_given('sin_2', sin_2, False)
    return backward_plan(d_y, input, cos_2, sin_2)(d_y, input, cos_2, sin_2)
