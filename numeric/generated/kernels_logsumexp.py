# Generated from derivations/graph/layers.py by `backproof generate`. Do not edit.
# top[n] = shift(d, input[n,d])
# growth[n,d] = exp(input[n,d] - top[n])
# total[n] = sum(d, growth[n,d])
# one = range(1)
# y[n] = top[n] + log(total[n])


@kernel
def forward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(4),
    input: reals(2),
    y: results(1),
):
    parts, stride, len_n, len_d = sizes
    if stage == 0 or stage == ALL:
        for n in share(len_n, part, parts):
            top = -INF
            for d in range(len_d):
                top = larger(top, input[n, d])
            total = real(0.0)
            prefetch(input, n + 1, len_d)
            for d in range(len_d):
                growth = exp(input[n, d] - top)
                total = add(total, growth)
            y[n] = top + log(total)


def forward_plan(input):
    len_n = shape_of('input', input, 2)[0]
    len_d = shape_of('input', input, 2)[1]
    require('input', input, (len_n, len_d))
    loops, sizes, room = planned(
        forward_loops, (len_n, len_d),
        costs=[3*len_d*len_n + 3*len_n],
        shared=lambda parts: [],
        private=[],
    )

    def call(input):
        y = np.empty((len_n,), DTYPE)
        loops(ALL, 0, 0, sizes, input, y)
        return y

    return call


def forward(input):
    input = as_given('input', input, False)
    return forward_plan(input)(input)


@kernel
def backward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(4), work: results(1),
    d_y: reals(1),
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
            d_total = d_y[n]/total
            prefetch(input, n + 1, len_d)
            for d in range(len_d):
                d_input[n, d] = d_total*growth[d]


def backward_plan(d_y, input):
    len_n = shape_of('d_y', d_y, 1)[0]
    len_d = shape_of('input', input, 2)[1]
    require('d_y', d_y, (len_n,))
    require('input', input, (len_n, len_d))
    loops, sizes, room = planned(
        backward_loops, (len_n, len_d),
        costs=[4*len_d*len_n + 3*len_n],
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
