# Generated from derivations/graph/layers.py by `backproof generate`. Do not edit.
# input[...], weight[v,d]
# y[...,d] = weight[input[...],d]


@kernel
def forward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(6),
    input: wholes(2),
    weight: reals(2),
    y: results(3),
):
    parts, stride, len_n, len_n2, len_v, len_d = sizes
    if stage <= 0 and part == 0:
        for index in input.flat:
            if not (inside(index, len_v)):
                raise IndexError('input holds an index that is out of range.')
    if stage == 0 or stage == ALL:
        for row in share(len_n*len_n2, part, parts):
            n, n2 = divmod(row, len_n2)
            for d in range(len_d):
                y[n, n2, d] = (weight[uint64(input[n, n2]), d] if inside(input[n, n2], len_v) else real(0))


def forward_plan(input, weight):
    len_n = shape_of('input', input, 2)[0]
    len_n2 = shape_of('input', input, 2)[1]
    len_v = shape_of('weight', weight, 2)[0]
    len_d = shape_of('weight', weight, 2)[1]
    require('input', input, (len_n, len_n2))
    require('weight', weight, (len_v, len_d))
    loops, sizes, room = planned(
        forward_loops, (len_n, len_n2, len_v, len_d),
        costs=[len_d*len_n*len_n2],
        shared=lambda parts: [],
        private=[],
    )

    def call(input, weight):
        y = np.empty((len_n, len_n2, len_d), DTYPE)
        loops(ALL, 0, 0, sizes, input, weight, y)
        return y

    return call


def forward(input, weight):
    input = as_given('input', input, True)
    weight = as_given('weight', weight, False)
    return forward_plan(input, weight)(input, weight)


@kernel
def backward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(6),
    d_y: reals(3),
    input: wholes(2),
    weight: reals(2),
    d_weight: results(2),
):
    parts, stride, len_n, len_n2, len_d, len_v = sizes
    if stage <= 0 and part == 0:
        for index in input.flat:
            if not (inside(index, len_v)):
                raise IndexError('input holds an index that is out of range.')
    if (stage == 0 or stage == ALL) and part == 0:
        for v in range(len_v):
            for d in range(len_d):
                d_weight[v, d] = real(0.0)
        for n in range(len_n):
            for n2 in range(len_n2):
                for d in range(len_d):
                    if inside(input[n, n2], len_v):
                        d_weight[uint64(input[n, n2]), d] = add(d_weight[uint64(input[n, n2]), d], d_y[n, n2, d])


def backward_plan(d_y, input, weight):
    len_n = shape_of('d_y', d_y, 3)[0]
    len_n2 = shape_of('d_y', d_y, 3)[1]
    len_d = shape_of('d_y', d_y, 3)[2]
    len_v = shape_of('weight', weight, 2)[0]
    require('d_y', d_y, (len_n, len_n2, len_d))
    require('input', input, (len_n, len_n2))
    require('weight', weight, (len_v, len_d))
    loops, sizes, room = planned(
        backward_loops, (len_n, len_n2, len_d, len_v),
        costs=[0],
        shared=lambda parts: [],
        private=[],
    )

    def call(d_y, input, weight):
        d_weight = np.empty((len_v, len_d), DTYPE)
        loops(ALL, 0, 0, sizes, d_y, input, weight, d_weight)
        return None, d_weight

    return call


def backward(d_y, input, weight):
    d_y = as_given('d_y', d_y, False)
    input = as_given('input', input, True)
    weight = as_given('weight', weight, False)
    return backward_plan(d_y, input, weight)(d_y, input, weight)
