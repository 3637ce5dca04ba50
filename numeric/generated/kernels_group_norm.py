# Generated from derivations/graph/layers.py by `backproof generate`. Do not edit.
# input[n,2*k,...]
# g = range(2)
# x[n,g,k,...] = input[n, g*len(k) + k, ...]
# mu[n,g] = mean(k, ..., x[n,g,k,...])
# var[n,g] = mean(k, ..., (x[n,g,k,...] - mu[n,g])**2)
# r[n,g] = 1 / sqrt(var[n,g] + 1e-05)
# centred[n,c,...] = input[n,c,...] - mu[n, c // len(k)]
# y[n,c,...] = centred[n,c,...] * r[n, c // len(k)] * weight[c] + bias[c]


@kernel
def forward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(7), work: results(1),
    input: reals(4),
    weight: reals(1),
    bias: reals(1),
    y: results(4),
):
    parts, stride, len_n, len_k, len_n2, len_n3, len_c = sizes
    free = beyond(address(work), thread * stride)
    mu, free = array_at(free, (2,)), beyond(free, 2)
    r, free = array_at(free, (2,)), beyond(free, 2)
    if stage == 0 or stage == ALL:
        for n in share(len_n, part, parts):
            for g in range(2):
                mu_term = real(0.0)
                for k in range(len_k):
                    for n2 in range(len_n2):
                        for n3 in range(len_n3):
                            mu_term = add(mu_term, input[n, uint64(g*len_k + k), n2, n3])
                mu[g] = mu_term*reciprocal(real(len_k*len_n2*len_n3))
                var_term_2 = real(0.0)
                for k in range(len_k):
                    for n2 in range(len_n2):
                        for n3 in range(len_n3):
                            var_term = ((input[n, uint64(g*len_k + k), n2, n3] - mu[g])*(input[n, uint64(g*len_k + k), n2, n3] - mu[g]))
                            var_term_2 = add(var_term_2, var_term)
                var = var_term_2*reciprocal(real(len_k*len_n2*len_n3))
                r[g] = real(1.0)/sqrt(var + real(1e-05))
            prefetch(y, n, len_c*len_n2*len_n3)
            prefetch(input, n + 1, len_c*len_n2*len_n3)
            for c in range(len_c):
                for n2 in range(len_n2):
                    for n3 in range(len_n3):
                        centred = input[n, c, n2, n3] - (mu[uint64((c // len_k))] if inside((c // len_k), 2) else real(0))
                        y[n, c, n2, n3] = centred*(r[uint64((c // len_k))] if inside((c // len_k), 2) else real(0))*weight[c] + bias[c]


def forward_plan(input, weight, bias):
    len_n = shape_of('input', input, 4)[0]
    len_k = shape_of('input', input, 4)[1] // 2
    len_n2 = shape_of('input', input, 4)[2]
    len_n3 = shape_of('input', input, 4)[3]
    len_c = 2*len_k
    require('input', input, (len_n, len_c, len_n2, len_n3))
    require('weight', weight, (len_c,))
    require('bias', bias, (len_c,))
    loops, sizes, room = planned(
        forward_loops, (len_n, len_k, len_n2, len_n3, len_c),
        costs=[2*len_c*len_n*len_n2*len_n3 + 6*len_k*len_n*len_n2*len_n3 + 10*len_n],
        shared=lambda parts: [],
        private=[(2,), (2,)],
    )

    def call(input, weight, bias):
        y = np.empty((len_n, len_c, len_n2, len_n3), DTYPE)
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
    sizes: lengths(7), work: results(1),
    d_y: reals(4),
    input: reals(4),
    weight: reals(1),
    bias: reals(1),
    d_input: results(4),
    d_weight: results(1),
    d_bias: results(1),
):
    parts, stride, len_n, len_k, len_n2, len_n3, len_c = sizes
    free = beyond(address(work), 0)
    d_weight_parts, free = array_at(free, (parts, len_c)), beyond(free, len_c*parts)
    d_bias_parts, free = array_at(free, (parts, len_c)), beyond(free, len_c*parts)
    free = beyond(free, thread * stride)
    mu, free = array_at(free, (2,)), beyond(free, 2)
    var, free = array_at(free, (2,)), beyond(free, 2)
    r, free = array_at(free, (2,)), beyond(free, 2)
    d_centred, free = array_at(free, (len_c, len_n2, len_n3)), beyond(free, len_c*len_n2*len_n3)
    centred, free = array_at(free, (len_c, len_n2, len_n3)), beyond(free, len_c*len_n2*len_n3)
    d_r, free = array_at(free, (2,)), beyond(free, 2)
    d_mu_term_6, free = array_at(free, (2,)), beyond(free, 2)
    d_input_term, free = array_at(free, (len_c, len_n2, len_n3)), beyond(free, len_c*len_n2*len_n3)
    if (stage == 0 or stage == ALL) and part == 0:
        for each_part in range(parts):
            for c in range(len_c):
                d_weight_parts[each_part, c] = real(0.0)
                d_bias_parts[each_part, c] = real(0.0)
    if stage == 1 or stage == ALL:
        for n in share(len_n, part, parts):
            for g in range(2):
                mu_term = real(0.0)
                for k in range(len_k):
                    for n2 in range(len_n2):
                        for n3 in range(len_n3):
                            mu_term = add(mu_term, input[n, uint64(g*len_k + k), n2, n3])
                mu[g] = mu_term*reciprocal(real(len_k*len_n2*len_n3))
                var_term_2 = real(0.0)
                for k in range(len_k):
                    for n2 in range(len_n2):
                        for n3 in range(len_n3):
                            var_term = ((input[n, uint64(g*len_k + k), n2, n3] - mu[g])*(input[n, uint64(g*len_k + k), n2, n3] - mu[g]))
                            var_term_2 = add(var_term_2, var_term)
                var[g] = var_term_2*reciprocal(real(len_k*len_n2*len_n3))
                r[g] = real(1.0)/sqrt(var[g] + real(1e-05))
                d_r[g] = real(0.0)
                d_mu_term_6[g] = real(0.0)
            prefetch(d_input, n, len_c*len_n2*len_n3)
            for c in range(len_c):
                d_r_term_2 = real(0.0)
                d_mu_term_5 = real(0.0)
                for n2 in range(len_n2):
                    for n3 in range(len_n3):
                        d_centred[c, n2, n3] = (r[uint64((c // len_k))] if inside((c // len_k), 2) else real(0))*weight[c]*d_y[n, c, n2, n3]
                        centred[c, n2, n3] = input[n, c, n2, n3] - (mu[uint64((c // len_k))] if inside((c // len_k), 2) else real(0))
                        d_r_term = centred[c, n2, n3]*weight[c]*d_y[n, c, n2, n3]
                        d_r_term_2 = add(d_r_term_2, d_r_term)
                        d_mu_term_4 = -d_centred[c, n2, n3]
                        d_mu_term_5 = add(d_mu_term_5, d_mu_term_4)
                        d_input_term[c, n2, n3] = real(0.0)
                if inside((c // len_k), 2):
                    d_r[uint64((c // len_k))] = add(d_r[uint64((c // len_k))], d_r_term_2)
                if inside((c // len_k), 2):
                    d_mu_term_6[uint64((c // len_k))] = add(d_mu_term_6[uint64((c // len_k))], d_mu_term_5)
            prefetch(d_y, n + 1, len_c*len_n2*len_n3)
            for g in range(2):
                d_var = -real(0.5)*d_r[g]/power(var[g] + real(1e-05), real(1.5))
                d_mu_term = d_var*reciprocal(real(len_k*len_n2*len_n3))
                d_mu_term_3 = real(0.0)
                for k in range(len_k):
                    for n2 in range(len_n2):
                        for n3 in range(len_n3):
                            d_mu_term_2 = d_mu_term*(real(2.0)*mu[g] - real(2.0)*input[n, uint64(g*len_k + k), n2, n3])
                            d_mu_term_3 = add(d_mu_term_3, d_mu_term_2)
                d_mu = d_mu_term_3 + d_mu_term_6[g]
                d_x_term_2 = d_mu*reciprocal(real(len_k*len_n2*len_n3))
                for k in range(len_k):
                    for n2 in range(len_n2):
                        for n3 in range(len_n3):
                            d_x_term = d_mu_term*(real(2.0)*input[n, uint64(g*len_k + k), n2, n3] - real(2.0)*mu[g])
                            d_x = d_x_term + d_x_term_2
                            d_input_term[uint64(g*len_k + k), n2, n3] = add(d_input_term[uint64(g*len_k + k), n2, n3], d_x)
            prefetch(input, n + 1, len_c*len_n2*len_n3)
            for c in range(len_c):
                for n2 in range(len_n2):
                    d_weight_parts_so_far = d_weight_parts[part, c]
                    d_bias_parts_so_far = d_bias_parts[part, c]
                    for n3 in range(len_n3):
                        d_input[n, c, n2, n3] = d_centred[c, n2, n3] + d_input_term[c, n2, n3]
                        d_weight_term = centred[c, n2, n3]*(r[uint64((c // len_k))] if inside((c // len_k), 2) else real(0))*d_y[n, c, n2, n3]
                        d_weight_parts_so_far = add(d_weight_parts_so_far, d_weight_term)
                        d_bias_parts_so_far = add(d_bias_parts_so_far, d_y[n, c, n2, n3])
                    d_weight_parts[part, c] = d_weight_parts_so_far
                    d_bias_parts[part, c] = d_bias_parts_so_far
    if (stage == 2 or stage == ALL) and part == 0:
        for c in range(len_c):
            d_weight[c] = real(0.0)
            d_bias[c] = real(0.0)
        for each_part in range(parts):
            for c in range(len_c):
                d_weight[c] = add(d_weight[c], d_weight_parts[each_part, c])
                d_bias[c] = add(d_bias[c], d_bias_parts[each_part, c])


def backward_plan(d_y, input, weight, bias):
    len_n = shape_of('d_y', d_y, 4)[0]
    len_k = shape_of('d_y', d_y, 4)[1] // 2
    len_n2 = shape_of('d_y', d_y, 4)[2]
    len_n3 = shape_of('d_y', d_y, 4)[3]
    len_c = 2*len_k
    require('d_y', d_y, (len_n, len_c, len_n2, len_n3))
    require('input', input, (len_n, len_c, len_n2, len_n3))
    require('weight', weight, (len_c,))
    require('bias', bias, (len_c,))
    loops, sizes, room = planned(
        backward_loops, (len_n, len_k, len_n2, len_n3, len_c),
        costs=[0, 11*len_c*len_n*len_n2*len_n3 + 4*len_c*len_n + 16*len_k*len_n*len_n2*len_n3 + 24*len_n, 0],
        shared=lambda parts: [(parts, len_c), (parts, len_c)],
        private=[(2,), (2,), (2,), (len_c, len_n2, len_n3), (len_c, len_n2, len_n3), (2,), (2,), (len_c, len_n2, len_n3)],
    )

    def call(d_y, input, weight, bias):
        d_input = np.empty((len_n, len_c, len_n2, len_n3), DTYPE)
        d_weight = np.empty((len_c,), DTYPE)
        d_bias = np.empty((len_c,), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), d_y, input, weight, bias, d_input, d_weight, d_bias)
        return d_input, d_weight, d_bias

    return call


def backward(d_y, input, weight, bias):
    d_y = as_given('d_y', d_y, False)
    input = as_given('input', input, False)
    weight = as_given('weight', weight, False)
    bias = as_given('bias', bias, False)
    return backward_plan(d_y, input, weight, bias)(d_y, input, weight, bias)
