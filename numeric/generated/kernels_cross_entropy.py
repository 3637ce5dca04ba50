# Generated from derivations/graph/layers.py by `backproof generate`. Do not edit.
# input[n,c,...], target[n,...]
# top[n,...] = shift(c, input[n,c,...])
# growth[n,c,...] = exp(input[n,c,...] - top[n,...])
# total[n,...] = sum(c, growth[n,c,...])
# logp[n,c,...] = (input[n,c,...] - top[n,...] - log(total[n,...]))
# kept[n,...] = 1 if target[n,...] != -100 else 0
# loss[n,...] = -kept[n,...] * ((1 - 0.0) * logp[n,target[n,...],...])
# counted[n,...] = kept[n,...]
# y = sum(n,..., loss[n,...]) / sum(n,..., counted[n,...])
# return y


@kernel
def forward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(4), work: results(1),
    input: reals(2),
    target: wholes(1),
    y: results(0),
):
    parts, stride, len_n, len_c = sizes
    free = beyond(address(work), 0)
    y_term, free = array_at(free, ()), beyond(free, 1)
    y_term_parts, free = array_at(free, (parts,)), beyond(free, parts)
    y_term_2, free = array_at(free, ()), beyond(free, 1)
    y_term_2_parts, free = array_at(free, (parts,)), beyond(free, parts)
    free = beyond(free, thread * stride)
    logp, free = array_at(free, (len_c,)), beyond(free, len_c)
    if stage <= 0 and part == 0:
        for index in target.flat:
            if not (inside(index, len_c) or index == -100):
                raise IndexError('target holds an index that is out of range.')
    if (stage == 0 or stage == ALL) and part == 0:
        for each_part in range(parts):
            y_term_parts[each_part] = real(0.0)
            y_term_2_parts[each_part] = real(0.0)
    if stage == 1 or stage == ALL:
        y_term_parts_so_far = y_term_parts[part]
        y_term_2_parts_so_far = y_term_2_parts[part]
        for n in share(len_n, part, parts):
            top = -INF
            for c in range(len_c):
                top = larger(top, input[n, c])
            total = real(0.0)
            prefetch(input, n + 1, len_c)
            for c in range(len_c):
                growth = exp(input[n, c] - top)
                total = add(total, growth)
            for c in range(len_c):
                logp[c] = input[n, c] - top - log(total)
            kept = select(target[n] != -100, real(1.0), real(0.0))
            loss = -kept*(logp[uint64(target[n])] if inside(target[n], len_c) else real(0))
            y_term_parts_so_far = add(y_term_parts_so_far, loss)
            y_term_2_parts_so_far = add(y_term_2_parts_so_far, kept)
        y_term_parts[part] = y_term_parts_so_far
        y_term_2_parts[part] = y_term_2_parts_so_far
    if (stage == 2 or stage == ALL) and part == 0:
        y_term[()] = real(0.0)
        y_term_2[()] = real(0.0)
        y_term_so_far = y_term[()]
        y_term_2_so_far = y_term_2[()]
        for each_part in range(parts):
            y_term_so_far = add(y_term_so_far, y_term_parts[each_part])
            y_term_2_so_far = add(y_term_2_so_far, y_term_2_parts[each_part])
        y_term[()] = y_term_so_far
        y_term_2[()] = y_term_2_so_far
        y[()] = y_term[()]/y_term_2[()]


def forward_plan(input, target):
    len_n = shape_of('input', input, 2)[0]
    len_c = shape_of('input', input, 2)[1]
    require('input', input, (len_n, len_c))
    require('target', target, (len_n,))
    loops, sizes, room = planned(
        forward_loops, (len_n, len_c),
        costs=[0, 4*len_c*len_n + 6*len_n, 0],
        shared=lambda parts: [(), (parts,), (), (parts,)],
        private=[(len_c,)],
    )

    def call(input, target):
        y = np.empty((), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), input, target, y)
        return y

    return call


def forward(input, target):
    input = as_given('input', input, False)
    target = as_given('target', target, True)
    return forward_plan(input, target)(input, target)


@kernel
def backward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(4), work: results(1),
    d_y: reals(0),
    input: reals(2),
    target: wholes(1),
    d_input: results(2),
):
    parts, stride, len_n, len_c = sizes
    free = beyond(address(work), 0)
    kept, free = array_at(free, (len_n,)), beyond(free, len_n)
    d_loss_term, free = array_at(free, ()), beyond(free, 1)
    d_loss_term_parts, free = array_at(free, (parts,)), beyond(free, parts)
    d_loss_term_2, free = array_at(free, ()), beyond(free, 1)
    free = beyond(free, thread * stride)
    d_logp, free = array_at(free, (len_c,)), beyond(free, len_c)
    growth, free = array_at(free, (len_c,)), beyond(free, len_c)
    if stage <= 0 and part == 0:
        for index in target.flat:
            if not (inside(index, len_c) or index == -100):
                raise IndexError('target holds an index that is out of range.')
    if (stage == 0 or stage == ALL) and part == 0:
        for each_part in range(parts):
            d_loss_term_parts[each_part] = real(0.0)
    if stage == 1 or stage == ALL:
        d_loss_term_parts_so_far = d_loss_term_parts[part]
        for n in share(len_n, part, parts):
            kept[n] = select(target[n] != -100, real(1.0), real(0.0))
            d_loss_term_parts_so_far = add(d_loss_term_parts_so_far, kept[n])
        d_loss_term_parts[part] = d_loss_term_parts_so_far
    if (stage == 2 or stage == ALL) and part == 0:
        d_loss_term[()] = real(0.0)
        d_loss_term_so_far = d_loss_term[()]
        for each_part in range(parts):
            d_loss_term_so_far = add(d_loss_term_so_far, d_loss_term_parts[each_part])
        d_loss_term[()] = d_loss_term_so_far
        d_loss_term_2[()] = d_y[()]/d_loss_term[()]
    if stage == 3 or stage == ALL:
        for n in share(len_n, part, parts):
            top = -INF
            for c in range(len_c):
                top = larger(top, input[n, c])
            total = real(0.0)
            prefetch(d_input, n, len_c)
            for c in range(len_c):
                d_logp[c] = real(0.0)
                growth[c] = exp(input[n, c] - top)
                total = add(total, growth[c])
            d_logp_term = -kept[n]*d_loss_term_2[()]
            if inside(target[n], len_c):
                d_logp[uint64(target[n])] = add(d_logp[uint64(target[n])], d_logp_term)
            d_total = real(0.0)
            prefetch(input, n + 1, len_c)
            for c in range(len_c):
                d_total_term = -d_logp[c]*reciprocal(total)
                d_total = add(d_total, d_total_term)
            for c in range(len_c):
                d_input_term = d_total*growth[c]
                d_input[n, c] = d_logp[c] + d_input_term


def backward_plan(d_y, input, target):
    len_n = shape_of('input', input, 2)[0]
    len_c = shape_of('input', input, 2)[1]
    require('d_y', d_y, ())
    require('input', input, (len_n, len_c))
    require('target', target, (len_n,))
    loops, sizes, room = planned(
        backward_loops, (len_n, len_c),
        costs=[0, 2*len_n, 0, 8*len_c*len_n + 5*len_n],
        shared=lambda parts: [(len_n,), (), (parts,), ()],
        private=[(len_c,), (len_c,)],
    )

    def call(d_y, input, target):
        d_input = np.empty((len_n, len_c), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), d_y, input, target, d_input)
        return d_input, None

    return call


def backward(d_y, input, target):
    d_y = as_given('d_y', d_y, False)
    input = as_given('input', input, False)
    target = as_given('target', target, True)
    return backward_plan(d_y, input, target)(d_y, input, target)
