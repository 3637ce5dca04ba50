# Generated from derivations/graph/layers.py by `backproof generate`. Do not edit.
# input[...,d], h[...,k], c[...,k], weight_ih[4*k,d], weight_hh[4*k,k]
# z[...,g] = sum(d, input[...,d] * weight_ih[g,d]) + sum(k, h[...,k] * weight_hh[g,k]) + bias_ih[g] + bias_hh[g]
# input_gate[...,k] = sigmoid(z[...,k + 0*len(k)])
# forget_gate[...,k] = sigmoid(z[...,k + 1*len(k)])
# candidate[...,k] = tanh(z[...,k + 2*len(k)])
# output_gate[...,k] = sigmoid(z[...,k + 3*len(k)])
# new_c[...,k] = forget_gate[...,k] * c[...,k] + input_gate[...,k] * candidate[...,k]
# squashed[...,k] = tanh(new_c[...,k])
# new_h[...,k] = output_gate[...,k] * squashed[...,k]
# return new_h, new_c


@kernel
def forward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(6), work: results(1),
    input: reals(2),
    h: reals(2),
    c: reals(2),
    weight_ih: reals(2),
    weight_hh: reals(2),
    bias_ih: reals(1),
    bias_hh: reals(1),
    new_h: results(2),
    new_c: results(2),
):
    parts, stride, len_n, len_d, len_k, len_g = sizes
    free = beyond(address(work), 0)
    z_term, free = array_at(free, (len_n, len_g)), beyond(free, len_g*len_n)
    z_term_2, free = array_at(free, (len_n, len_g)), beyond(free, len_g*len_n)
    free = beyond(free, thread * stride)
    z, free = array_at(free, (len_g,)), beyond(free, len_g)
    if stage == 0 or stage == ALL:
        multiply(  # z_term[n, g] from input[n, d] * weight_ih[g, d]
            matrix(z_term, 0, len_g, False),
            matrix(input, 0, len_d, False),
            matrix(weight_ih, 0, len_d, True),
            len_n, len_g, len_d, False, part, parts,
        )
    if stage == 1 or stage == ALL:
        multiply(  # z_term_2[n, g] from h[n, k] * weight_hh[g, k]
            matrix(z_term_2, 0, len_g, False),
            matrix(h, 0, len_k, False),
            matrix(weight_hh, 0, len_k, True),
            len_n, len_g, len_k, False, part, parts,
        )
    if stage == 2 or stage == ALL:
        for n in share(len_n, part, parts):
            for g in range(len_g):
                z[g] = z_term[n, g] + z_term_2[n, g] + bias_ih[g] + bias_hh[g]
            prefetch(new_h, n, len_k)
            prefetch(new_c, n, len_k)
            prefetch(c, n + 1, len_k)
            for k in range(len_k):
                output_gate = sigmoid(z[uint64(k + 3*len_k)])
                forget_gate = sigmoid(z[uint64(k + len_k)])
                input_gate = sigmoid(z[k])
                candidate = tanh(z[uint64(k + 2*len_k)])
                new_c[n, k] = forget_gate*c[n, k] + input_gate*candidate
                squashed = tanh(new_c[n, k])
                new_h[n, k] = output_gate*squashed


def forward_plan(input, h, c, weight_ih, weight_hh, bias_ih, bias_hh):
    len_n = shape_of('input', input, 2)[0]
    len_d = shape_of('input', input, 2)[1]
    len_k = shape_of('h', h, 2)[1]
    len_g = 4*len_k
    require('input', input, (len_n, len_d))
    require('h', h, (len_n, len_k))
    require('c', c, (len_n, len_k))
    require('weight_ih', weight_ih, (len_g, len_d))
    require('weight_hh', weight_hh, (len_g, len_k))
    require('bias_ih', bias_ih, (len_g,))
    require('bias_hh', bias_hh, (len_g,))
    loops, sizes, room = planned(
        forward_loops, (len_n, len_d, len_k, len_g),
        costs=[len_d*len_g*len_n/16, len_g*len_k*len_n/16, len_g*len_n + 7*len_k*len_n],
        shared=lambda parts: [(len_n, len_g), (len_n, len_g)],
        private=[(len_g,)],
    )

    def call(input, h, c, weight_ih, weight_hh, bias_ih, bias_hh):
        new_h = np.empty((len_n, len_k), DTYPE)
        new_c = np.empty((len_n, len_k), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), input, h, c, weight_ih, weight_hh, bias_ih, bias_hh, new_h, new_c)
        return new_h, new_c

    return call


def forward(input, h, c, weight_ih, weight_hh, bias_ih, bias_hh):
    input = as_given('input', input, False)
    h = as_given('h', h, False)
    c = as_given('c', c, False)
    weight_ih = as_given('weight_ih', weight_ih, False)
    weight_hh = as_given('weight_hh', weight_hh, False)
    bias_ih = as_given('bias_ih', bias_ih, False)
    bias_hh = as_given('bias_hh', bias_hh, False)
    return forward_plan(input, h, c, weight_ih, weight_hh, bias_ih, bias_hh)(input, h, c, weight_ih, weight_hh, bias_ih, bias_hh)


@kernel
def backward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(6), work: results(1),
    d_new_h: reals(2),
    d_new_c: reals(2),
    input: reals(2),
    h: reals(2),
    c: reals(2),
    weight_ih: reals(2),
    weight_hh: reals(2),
    bias_ih: reals(1),
    bias_hh: reals(1),
    d_input: results(2),
    d_h: results(2),
    d_c: results(2),
    d_weight_ih: results(2),
    d_weight_hh: results(2),
    d_bias_ih: results(1),
    d_bias_hh: results(1),
):
    parts, stride, len_n, len_k, len_d, len_g = sizes
    free = beyond(address(work), 0)
    z_term, free = array_at(free, (len_n, len_g)), beyond(free, len_g*len_n)
    z_term_2, free = array_at(free, (len_n, len_g)), beyond(free, len_g*len_n)
    d_z, free = array_at(free, (len_n, len_g)), beyond(free, len_g*len_n)
    d_bias_ih_parts, free = array_at(free, (parts, len_g)), beyond(free, len_g*parts)
    d_bias_hh_parts, free = array_at(free, (parts, len_g)), beyond(free, len_g*parts)
    free = beyond(free, thread * stride)
    z, free = array_at(free, (len_g,)), beyond(free, len_g)
    d_z_term_2, free = array_at(free, (len_g,)), beyond(free, len_g)
    d_z_term_4, free = array_at(free, (len_g,)), beyond(free, len_g)
    d_z_term_6, free = array_at(free, (len_g,)), beyond(free, len_g)
    d_z_term_8, free = array_at(free, (len_g,)), beyond(free, len_g)
    if stage == 0 or stage == ALL:
        multiply(  # z_term[n, g] from input[n, d] * weight_ih[g, d]
            matrix(z_term, 0, len_g, False),
            matrix(input, 0, len_d, False),
            matrix(weight_ih, 0, len_d, True),
            len_n, len_g, len_d, False, part, parts,
        )
    if stage == 1 or stage == ALL:
        multiply(  # z_term_2[n, g] from h[n, k] * weight_hh[g, k]
            matrix(z_term_2, 0, len_g, False),
            matrix(h, 0, len_k, False),
            matrix(weight_hh, 0, len_k, True),
            len_n, len_g, len_k, False, part, parts,
        )
    if (stage == 2 or stage == ALL) and part == 0:
        for each_part in range(parts):
            for g in range(len_g):
                d_bias_ih_parts[each_part, g] = real(0.0)
                d_bias_hh_parts[each_part, g] = real(0.0)
    if stage == 3 or stage == ALL:
        for n in share(len_n, part, parts):
            for g in range(len_g):
                z[g] = z_term[n, g] + z_term_2[n, g] + bias_ih[g] + bias_hh[g]
                d_z_term_2[g] = real(0.0)
                d_z_term_4[g] = real(0.0)
                d_z_term_6[g] = real(0.0)
                d_z_term_8[g] = real(0.0)
            prefetch(d_c, n, len_k)
            for k in range(len_k):
                input_gate = sigmoid(z[k])
                forget_gate = sigmoid(z[uint64(k + len_k)])
                candidate = tanh(z[uint64(k + 2*len_k)])
                new_c = forget_gate*c[n, k] + input_gate*candidate
                output_gate = sigmoid(z[uint64(k + 3*len_k)])
                d_squashed = output_gate*d_new_h[n, k]
                d_new_c_term = real(4.0)*d_squashed*sigmoid(-real(2.0)*new_c)*sigmoid(real(2.0)*new_c)
                d_new_c_2 = d_new_c[n, k] + d_new_c_term
                d_candidate = input_gate*d_new_c_2
                d_z_term = real(4.0)*d_candidate*sigmoid(-real(2.0)*z[uint64(k + 2*len_k)])*sigmoid(real(2.0)*z[uint64(k + 2*len_k)])
                d_z_term_2[uint64(k + 2*len_k)] = add(d_z_term_2[uint64(k + 2*len_k)], d_z_term)
                d_input_gate = candidate*d_new_c_2
                d_z_term_3 = d_input_gate*sigmoid(-z[k])*sigmoid(z[k])
                d_z_term_4[k] = add(d_z_term_4[k], d_z_term_3)
                d_forget_gate = c[n, k]*d_new_c_2
                d_z_term_5 = d_forget_gate*sigmoid(-z[uint64(k + len_k)])*sigmoid(z[uint64(k + len_k)])
                d_z_term_6[uint64(k + len_k)] = add(d_z_term_6[uint64(k + len_k)], d_z_term_5)
                squashed = tanh(new_c)
                d_output_gate = squashed*d_new_h[n, k]
                d_z_term_7 = d_output_gate*sigmoid(-z[uint64(k + 3*len_k)])*sigmoid(z[uint64(k + 3*len_k)])
                d_z_term_8[uint64(k + 3*len_k)] = add(d_z_term_8[uint64(k + 3*len_k)], d_z_term_7)
                d_c[n, k] = forget_gate*d_new_c_2
            prefetch(d_new_h, n + 1, len_k)
            prefetch(d_new_c, n + 1, len_k)
            prefetch(c, n + 1, len_k)
            for g in range(len_g):
                d_z[n, g] = d_z_term_2[g] + d_z_term_4[g] + d_z_term_6[g] + d_z_term_8[g]
                d_bias_ih_parts[part, g] = add(d_bias_ih_parts[part, g], d_z[n, g])
                d_bias_hh_parts[part, g] = add(d_bias_hh_parts[part, g], d_z[n, g])
    if stage == 4 or stage == ALL:
        multiply(  # d_input[n, d] from d_z[n, g] * weight_ih[g, d]
            matrix(d_input, 0, len_d, False),
            matrix(d_z, 0, len_g, False),
            matrix(weight_ih, 0, len_d, False),
            len_n, len_d, len_g, False, part, parts,
        )
    if stage == 5 or stage == ALL:
        multiply(  # d_h[n, k] from d_z[n, g] * weight_hh[g, k]
            matrix(d_h, 0, len_k, False),
            matrix(d_z, 0, len_g, False),
            matrix(weight_hh, 0, len_k, False),
            len_n, len_k, len_g, False, part, parts,
        )
    if stage == 6 or stage == ALL:
        multiply(  # d_weight_ih[g, d] from d_z[n, g] * input[n, d]
            matrix(d_weight_ih, 0, len_d, False),
            matrix(d_z, 0, len_g, True),
            matrix(input, 0, len_d, False),
            len_g, len_d, len_n, False, part, parts,
        )
    if stage == 7 or stage == ALL:
        multiply(  # d_weight_hh[g, k] from d_z[n, g] * h[n, k]
            matrix(d_weight_hh, 0, len_k, False),
            matrix(d_z, 0, len_g, True),
            matrix(h, 0, len_k, False),
            len_g, len_k, len_n, False, part, parts,
        )
    if (stage == 8 or stage == ALL) and part == 0:
        for g in range(len_g):
            d_bias_ih[g] = real(0.0)
            d_bias_hh[g] = real(0.0)
        for each_part in range(parts):
            for g in range(len_g):
                d_bias_ih[g] = add(d_bias_ih[g], d_bias_ih_parts[each_part, g])
                d_bias_hh[g] = add(d_bias_hh[g], d_bias_hh_parts[each_part, g])


def backward_plan(d_new_h, d_new_c, input, h, c, weight_ih, weight_hh, bias_ih, bias_hh):
    len_n = shape_of('d_new_h', d_new_h, 2)[0]
    len_k = shape_of('d_new_h', d_new_h, 2)[1]
    len_d = shape_of('input', input, 2)[1]
    len_g = 4*len_k
    require('d_new_h', d_new_h, (len_n, len_k))
    require('d_new_c', d_new_c, (len_n, len_k))
    require('input', input, (len_n, len_d))
    require('h', h, (len_n, len_k))
    require('c', c, (len_n, len_k))
    require('weight_ih', weight_ih, (len_g, len_d))
    require('weight_hh', weight_hh, (len_g, len_k))
    require('bias_ih', bias_ih, (len_g,))
    require('bias_hh', bias_hh, (len_g,))
    loops, sizes, room = planned(
        backward_loops, (len_n, len_k, len_d, len_g),
        costs=[len_d*len_g*len_n/16, len_g*len_k*len_n/16, 0, 8*len_g*len_n + 22*len_k*len_n, len_d*len_g*len_n/16, len_g*len_k*len_n/16, len_d*len_g*len_n/16, len_g*len_k*len_n/16, 0],
        shared=lambda parts: [(len_n, len_g), (len_n, len_g), (len_n, len_g), (parts, len_g), (parts, len_g)],
        private=[(len_g,), (len_g,), (len_g,), (len_g,), (len_g,)],
    )

    def call(d_new_h, d_new_c, input, h, c, weight_ih, weight_hh, bias_ih, bias_hh):
        d_input = np.empty((len_n, len_d), DTYPE)
        d_h = np.empty((len_n, len_k), DTYPE)
        d_c = np.empty((len_n, len_k), DTYPE)
        d_weight_ih = np.empty((len_g, len_d), DTYPE)
        d_weight_hh = np.empty((len_g, len_k), DTYPE)
        d_bias_ih = np.empty((len_g,), DTYPE)
        d_bias_hh = np.empty((len_g,), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), d_new_h, d_new_c, input, h, c, weight_ih, weight_hh, bias_ih, bias_hh, d_input, d_h, d_c, d_weight_ih, d_weight_hh, d_bias_ih, d_bias_hh)
        return d_input, d_h, d_c, d_weight_ih, d_weight_hh, d_bias_ih, d_bias_hh

    return call


def backward(d_new_h, d_new_c, input, h, c, weight_ih, weight_hh, bias_ih, bias_hh):
    d_new_h = as_given('d_new_h', d_new_h, False)
    d_new_c = as_given('d_new_c', d_new_c, False)
    input = as_given('input', input, False)
    h = as_given('h', h, False)
    c = as_given('c', c, False)
    weight_ih = as_given('weight_ih', weight_ih, False)
    weight_hh = as_given('weight_hh', weight_hh, False)
    bias_ih = as_given('bias_ih', bias_ih, False)
    bias_hh = as_given('bias_hh', bias_hh, False)
    return backward_plan(d_new_h, d_new_c, input, h, c, weight_ih, weight_hh, bias_ih, bias_hh)(d_new_h, d_new_c, input, h, c, weight_ih, weight_hh, bias_ih, bias_hh)
