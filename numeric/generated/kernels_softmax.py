# Generated from derivations/graph/layers.py by `backproof generate`. Do not edit.
# top[n] = shift(d, input[n,d])
# growth[n,d] = exp(input[n,d] - top[n])
# total[n] = sum(d, growth[n,d])
# y[n,d] = growth[n,d] / total[n]


@kernel
def forward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(4), work: results(1),
    input: reals(2),
    y: results(2),
):
    parts, stride, len_n, len_d = sizes
    free = beyond(address(work), thread * stride)
    growth, free = array_at(free, (len_d,)), beyond(free, len_d)
    if stage == 0 or stage == ALL:
        for n in share(len_n, part, parts):
            top = -INF
            for d in range(len_d):
                top = larger(top, input[n, d])
            total = real(0.0)
            prefetch(y, n, len_d)
            for d in range(len_d):
                growth[d] = exp(input[n, d] - top)
                total = add(total, growth[d])
            prefetch(input, n + 1, len_d)
            for d in range(len_d):
                y[n, d] = growth[d]*reciprocal(total)


def forward_plan(input):
    len_n = shape_of('input', input, 2)[0]
    len_d = shape_of('input', input, 2)[1]
    require('input', input, (len_n, len_d))
    loops, sizes, room = planned(
        forward_loops, (len_n, len_d),
        costs=[4*len_d*len_n + 2*len_n],
        shared=lambda parts: [],
        private=[(len_d,)],
    )

    def call(input):
        y = np.empty((len_n, len_d), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), input, y)
        return y

    return call


def forward(input):
    input = as_given('input', input, False)
    return forward_plan(input)(input)


@kernel
def backward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(4), work: results(1),
    d_y: reals(2),
    input: reals(2),
    d_input: results(2),
):
    parts, stride, len_n, len_d = sizes
    free = beyond(address(work), thread * stride)
    growth, free = array_at(free, (len_d,)), beyond(free, len_d)
    if stage == 0 or stage == ALL:
        for n in share(len_n, part, parts):
            top = -INF
            for d in range(len_d):
                top = larger(top, input[n, d])
            total = real(0.0)
            prefetch(d_input, n, len_d)
            for d in range(len_d):
                growth[d] = exp(input[n, d] - top)
                total = add(total, growth[d])
            d_total = real(0.0)
            prefetch(d_y, n + 1, len_d)
            for d in range(len_d):
                d_total_term = -growth[d]*d_y[n, d]*(reciprocal(total)*reciprocal(total))
                d_total = add(d_total, d_total_term)
            prefetch(input, n + 1, len_d)
            for d in range(len_d):
                d_growth_term = d_y[n, d]*reciprocal(total)
                d_growth = d_growth_term + d_total
                d_input[n, d] = d_growth*growth[d]


def backward_plan(d_y, input):
    len_n = shape_of('d_y', d_y, 2)[0]
    len_d = shape_of('d_y', d_y, 2)[1]
    require('d_y', d_y, (len_n, len_d))
    require('input', input, (len_n, len_d))
    loops, sizes, room = planned(
        backward_loops, (len_n, len_d),
        costs=[8*len_d*len_n + 3*len_n],
        shared=lambda parts: [],
        private=[(len_d,)],
    )

    def call(d_y, input):
        d_input = np.empty((len_n, len_d), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), d_y, input, d_input)
        return (d_input,)

    return call


def backward(d_y, input):
    d_y = as_given('d_y', d_y, False)
    input = as_given('input', input, False)
    return backward_plan(d_y, input)(d_y, input)
