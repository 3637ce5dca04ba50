# Generated from derivations/graph/layers.py by `backproof generate`. Do not edit.
# input[...,h,w]
# p = range(2)
# q = range(2)
# i = range((len(h) + 0 - 1*(len(p) - 1) - 1) // 2 + 1)
# j = range((len(w) + 0 - 1*(len(q) - 1) - 1) // 2 + 1)
# inside[i,j,p,q] = 1 if 0 <= 2*i + 1*p - 0 < len(h) and 0 <= 2*j + 1*q - 0 < len(w) else 0
# window[...,i,j,p,q] = input[..., 2*i + 1*p - 0, 2*j + 1*q - 0]
# y[...,i,j] = max(p, q, window[...,i,j,p,q] if inside[i,j,p,q] > 0 else -inf)


@kernel
def forward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(8), work: results(1),
    input: reals(4),
    y: results(4),
):
    parts, stride, len_n, len_n2, len_h, len_w, len_i, len_j = sizes
    free = beyond(address(work), 0)
    inside_2, free = array_at(free, (len_i, len_j, 2, 2)), beyond(free, 4*len_i*len_j)
    if stage == 0 or stage == ALL:
        for row in share(len_i*len_j, part, parts):
            i, j = divmod(row, len_j)
            for p in range(2):
                for q in range(2):
                    inside_2[i, j, p, q] = select((2*i + p < len_h) & (2*i + p >= 0) & (2*j + q < len_w) & (2*j + q >= 0), real(1.0), real(0.0))
    if stage == 1 or stage == ALL:
        for row in share(len_n*len_n2, part, parts):
            n, n2 = divmod(row, len_n2)
            for i in range(len_i):
                for j in range(len_j):
                    y[n, n2, i, j] = -INF
                    for p in range(2):
                        y_so_far = y[n, n2, i, j]
                        for q in range(2):
                            y_term = select(inside_2[i, j, p, q] > real(0.0), (input[n, n2, uint64(2*i + p), uint64(2*j + q)] if inside(2*i + p, len_h) & inside(2*j + q, len_w) else real(0)), -INF)
                            y_so_far = larger(y_so_far, y_term)
                        y[n, n2, i, j] = y_so_far


def forward_plan(input):
    len_n = shape_of('input', input, 4)[0]
    len_n2 = shape_of('input', input, 4)[1]
    len_h = shape_of('input', input, 4)[2]
    len_w = shape_of('input', input, 4)[3]
    len_i = ((len_h - 2) // 2) + 1
    len_j = ((len_w - 2) // 2) + 1
    require('input', input, (len_n, len_n2, len_h, len_w))
    loops, sizes, room = planned(
        forward_loops, (len_n, len_n2, len_h, len_w, len_i, len_j),
        costs=[4*len_i*len_j, 9*len_i*len_j*len_n*len_n2],
        shared=lambda parts: [(len_i, len_j, 2, 2)],
        private=[],
    )

    def call(input):
        y = np.empty((len_n, len_n2, len_i, len_j), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), input, y)
        return y

    return call


def forward(input):
    input = as_given('input', input, False)
    return forward_plan(input)(input)


@kernel
def backward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(8), work: results(1),
    d_y: reals(4),
    input: reals(4),
    d_input: results(4),
):
    parts, stride, len_n, len_n2, len_h, len_w, len_i, len_j = sizes
    free = beyond(address(work), 0)
    inside_2, free = array_at(free, (len_i, len_j, 2, 2)), beyond(free, 4*len_i*len_j)
    free = beyond(free, thread * stride)
    wins_term, free = array_at(free, (2, 2)), beyond(free, 4)
    wins, free = array_at(free, (2, 2)), beyond(free, 4)
    if stage == 0 or stage == ALL:
        for row in share(len_i*len_j, part, parts):
            i, j = divmod(row, len_j)
            for p in range(2):
                for q in range(2):
                    inside_2[i, j, p, q] = select((2*i + p < len_h) & (2*i + p >= 0) & (2*j + q < len_w) & (2*j + q >= 0), real(1.0), real(0.0))
    if stage == 1 or stage == ALL:
        for row in share(len_n*len_n2, part, parts):
            n, n2 = divmod(row, len_n2)
            for h in range(len_h):
                for w in range(len_w):
                    d_input[n, n2, h, w] = real(0.0)
            prefetch(d_input, row, len_h*len_w)
            prefetch(d_y, row + 1, len_i*len_j)
            prefetch(input, row + 1, len_h*len_w)
            for i in range(len_i):
                for j in range(len_j):
                    wins_term_2 = -INF
                    for p in range(2):
                        for q in range(2):
                            wins_term[p, q] = select(inside_2[i, j, p, q] > real(0.0), (input[n, n2, uint64(2*i + p), uint64(2*j + q)] if inside(2*i + p, len_h) & inside(2*j + q, len_w) else real(0)), -INF)
                            wins_term_2 = larger(wins_term_2, wins_term[p, q])
                    d_window_term = real(0.0)
                    for p in range(2):
                        for q in range(2):
                            wins[p, q] = select(wins_term[p, q] >= wins_term_2, real(1.0), real(0.0))
                            d_window_term = add(d_window_term, wins[p, q])
                    for p in range(2):
                        for q in range(2):
                            d_window_term_2 = wins[p, q]*reciprocal(d_window_term)
                            d_window_term_3 = d_y[n, n2, i, j]*d_window_term_2
                            d_window = select(inside_2[i, j, p, q] > real(0.0), d_window_term_3, real(0.0))
                            if inside(2*i + p, len_h) & inside(2*j + q, len_w):
                                d_input[n, n2, uint64(2*i + p), uint64(2*j + q)] = add(d_input[n, n2, uint64(2*i + p), uint64(2*j + q)], d_window)


def backward_plan(d_y, input):
    len_n = shape_of('d_y', d_y, 4)[0]
    len_n2 = shape_of('d_y', d_y, 4)[1]
    len_h = shape_of('input', input, 4)[2]
    len_w = shape_of('input', input, 4)[3]
    len_i = ((len_h - 2) // 2) + 1
    len_j = ((len_w - 2) // 2) + 1
    require('d_y', d_y, (len_n, len_n2, len_i, len_j))
    require('input', input, (len_n, len_n2, len_h, len_w))
    loops, sizes, room = planned(
        backward_loops, (len_n, len_n2, len_h, len_w, len_i, len_j),
        costs=[4*len_i*len_j, len_h*len_n*len_n2*len_w + 34*len_i*len_j*len_n*len_n2],
        shared=lambda parts: [(len_i, len_j, 2, 2)],
        private=[(2, 2), (2, 2)],
    )

    def call(d_y, input):
        d_input = np.empty((len_n, len_n2, len_h, len_w), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), d_y, input, d_input)
        return (d_input,)

    return call


def backward(d_y, input):
    d_y = as_given('d_y', d_y, False)
    input = as_given('input', input, False)
    return backward_plan(d_y, input)(d_y, input)
