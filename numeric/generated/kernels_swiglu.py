# Generated from derivations/graph/layers.py by `backproof generate`. Do not edit.
# gate[...,d], up[...,d]
# opened[...,d] = silu(gate[...,d])
# y[...,d] = opened[...,d] * up[...,d]


@kernel
def forward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(4),
    gate: reals(2),
    up: reals(2),
    y: results(2),
):
    parts, stride, len_n, len_d = sizes
    if stage == 0 or stage == ALL:
        for n in share(len_n, part, parts):
            for d in range(len_d):
                opened = gate[n, d]*sigmoid(gate[n, d])
                y[n, d] = opened*up[n, d]


def forward_plan(gate, up):
    len_n = shape_of('gate', gate, 2)[0]
    len_d = shape_of('gate', gate, 2)[1]
    require('gate', gate, (len_n, len_d))
    require('up', up, (len_n, len_d))
    loops, sizes, room = planned(
        forward_loops, (len_n, len_d),
        costs=[2*len_d*len_n],
        shared=lambda parts: [],
        private=[],
    )

    def call(gate, up):
        y = np.empty((len_n, len_d), DTYPE)
        loops(ALL, 0, 0, sizes, gate, up, y)
        return y

    return call


def forward(gate, up):
    gate = as_given('gate', gate, False)
    up = as_given('up', up, False)
    return forward_plan(gate, up)(gate, up)


@kernel
def backward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(4),
    d_y: reals(2),
    gate: reals(2),
    up: reals(2),
    d_gate: results(2),
    d_up: results(2),
):
    parts, stride, len_n, len_d = sizes
    if stage == 0 or stage == ALL:
        for n in share(len_n, part, parts):
            for d in range(len_d):
                d_opened = up[n, d]*d_y[n, d]
                d_gate[n, d] = d_opened*(gate[n, d]*sigmoid(-gate[n, d])*sigmoid(gate[n, d]) + sigmoid(gate[n, d]))
                opened = gate[n, d]*sigmoid(gate[n, d])
                d_up[n, d] = opened*d_y[n, d]


def backward_plan(d_y, gate, up):
    len_n = shape_of('d_y', d_y, 2)[0]
    len_d = shape_of('d_y', d_y, 2)[1]
    require('d_y', d_y, (len_n, len_d))
    require('gate', gate, (len_n, len_d))
    require('up', up, (len_n, len_d))
    loops, sizes, room = planned(
        backward_loops, (len_n, len_d),
        costs=[4*len_d*len_n],
        shared=lambda parts: [],
        private=[],
    )

    def call(d_y, gate, up):
        d_gate = np.empty((len_n, len_d), DTYPE)
        d_up = np.empty((len_n, len_d), DTYPE)
        loops(ALL, 0, 0, sizes, d_y, gate, up, d_gate, d_up)
        return d_gate, d_up

    return call


def backward(d_y, gate, up):
    d_y = as_given('d_y', d_y, False)
    gate = as_given('gate', gate, False)
    up = as_given('up', up, False)
    return backward_plan(d_y, gate, up)(d_y, gate, up)
