# Generated from derivations/graph/layers.py by `backproof generate`. Do not edit.
# input[n,c,...]
# mu[c] = mean(n, ..., input[n,c,...])
# var[c] = mean(n, ..., (input[n,c,...] - mu[c])**2)
# r[c] = 1 / sqrt(var[c] + 1e-05)
# y[n,c,...] = (input[n,c,...] - mu[c]) * r[c] * weight[c] + bias[c]


@kernel
def forward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(6), work: results(1),
    input: reals(4),
    weight: reals(1),
    bias: reals(1),
    y: results(4),
):
    parts, stride, len_n, len_c, len_n2, len_n3 = sizes
    free = beyond(address(work), 0)
    mu_term, free = array_at(free, (len_c,)), beyond(free, len_c)
    mu_term_parts, free = array_at(free, (parts, len_c)), beyond(free, len_c*parts)
    mu, free = array_at(free, (len_c,)), beyond(free, len_c)
    r, free = array_at(free, (len_c,)), beyond(free, len_c)
    if (stage == 0 or stage == ALL) and part == 0:
        for each_part in range(parts):
            for c in range(len_c):
                mu_term_parts[each_part, c] = real(0.0)
    if stage == 1 or stage == ALL:
        for row in share(len_c*len_n, part, parts):
            n, c = divmod(row, len_c)
            for n2 in range(len_n2):
                mu_term_parts_so_far = mu_term_parts[part, c]
                for n3 in range(len_n3):
                    mu_term_parts_so_far = add(mu_term_parts_so_far, input[n, c, n2, n3])
                mu_term_parts[part, c] = mu_term_parts_so_far
    if (stage == 2 or stage == ALL) and part == 0:
        for c in range(len_c):
            mu_term[c] = real(0.0)
        for each_part in range(parts):
            for c in range(len_c):
                mu_term[c] = add(mu_term[c], mu_term_parts[each_part, c])
    if stage == 3 or stage == ALL:
        for c in share(len_c, part, parts):
            mu[c] = mu_term[c]*reciprocal(real(len_n*len_n2*len_n3))
            var_term_2 = real(0.0)
            for n in range(len_n):
                for n2 in range(len_n2):
                    for n3 in range(len_n3):
                        var_term = ((input[n, c, n2, n3] - mu[c])*(input[n, c, n2, n3] - mu[c]))
                        var_term_2 = add(var_term_2, var_term)
            var = var_term_2*reciprocal(real(len_n*len_n2*len_n3))
            r[c] = real(1.0)/sqrt(var + real(1e-05))
    if stage == 4 or stage == ALL:
        for row in share(len_c*len_n, part, parts):
            n, c = divmod(row, len_c)
            for n2 in range(len_n2):
                for n3 in range(len_n3):
                    y[n, c, n2, n3] = r[c]*weight[c]*(input[n, c, n2, n3] - mu[c]) + bias[c]


def forward_plan(input, weight, bias):
    len_n = shape_of('input', input, 4)[0]
    len_c = shape_of('input', input, 4)[1]
    len_n2 = shape_of('input', input, 4)[2]
    len_n3 = shape_of('input', input, 4)[3]
    require('input', input, (len_n, len_c, len_n2, len_n3))
    require('weight', weight, (len_c,))
    require('bias', bias, (len_c,))
    loops, sizes, room = planned(
        forward_loops, (len_n, len_c, len_n2, len_n3),
        costs=[0, len_c*len_n*len_n2*len_n3, 0, 2*len_c*len_n*len_n2*len_n3 + 4*len_c, len_c*len_n*len_n2*len_n3],
        shared=lambda parts: [(len_c,), (parts, len_c), (len_c,), (len_c,)],
        private=[],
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
    sizes: lengths(6), work: results(1),
    d_y: reals(4),
    input: reals(4),
    weight: reals(1),
    bias: reals(1),
    d_input: results(4),
    d_weight: results(1),
    d_bias: results(1),
):
    parts, stride, len_n, len_c, len_n2, len_n3 = sizes
    free = beyond(address(work), 0)
    mu_term, free = array_at(free, (len_c,)), beyond(free, len_c)
    mu_term_parts, free = array_at(free, (parts, len_c)), beyond(free, len_c*parts)
    mu, free = array_at(free, (len_c,)), beyond(free, len_c)
    var, free = array_at(free, (len_c,)), beyond(free, len_c)
    r, free = array_at(free, (len_c,)), beyond(free, len_c)
    d_r, free = array_at(free, (len_c,)), beyond(free, len_c)
    d_r_parts, free = array_at(free, (parts, len_c)), beyond(free, len_c*parts)
    d_input_term_2, free = array_at(free, (len_c, len_n, len_n2, len_n3)), beyond(free, len_c*len_n*len_n2*len_n3)
    d_mu_term_5, free = array_at(free, (len_c,)), beyond(free, len_c)
    d_mu_term_5_parts, free = array_at(free, (parts, len_c)), beyond(free, len_c*parts)
    d_input_term_3, free = array_at(free, (len_c,)), beyond(free, len_c)
    d_weight_parts, free = array_at(free, (parts, len_c)), beyond(free, len_c*parts)
    d_bias_parts, free = array_at(free, (parts, len_c)), beyond(free, len_c*parts)
    if (stage == 0 or stage == ALL) and part == 0:
        for each_part in range(parts):
            for c in range(len_c):
                mu_term_parts[each_part, c] = real(0.0)
    if stage == 1 or stage == ALL:
        for row in share(len_c*len_n, part, parts):
            n, c = divmod(row, len_c)
            for n2 in range(len_n2):
                mu_term_parts_so_far = mu_term_parts[part, c]
                for n3 in range(len_n3):
                    mu_term_parts_so_far = add(mu_term_parts_so_far, input[n, c, n2, n3])
                mu_term_parts[part, c] = mu_term_parts_so_far
    if (stage == 2 or stage == ALL) and part == 0:
        for c in range(len_c):
            mu_term[c] = real(0.0)
        for each_part in range(parts):
            for c in range(len_c):
                mu_term[c] = add(mu_term[c], mu_term_parts[each_part, c])
    if stage == 3 or stage == ALL:
        for c in share(len_c, part, parts):
            mu[c] = mu_term[c]*reciprocal(real(len_n*len_n2*len_n3))
            var_term_2 = real(0.0)
            for n in range(len_n):
                for n2 in range(len_n2):
                    for n3 in range(len_n3):
                        var_term = ((input[n, c, n2, n3] - mu[c])*(input[n, c, n2, n3] - mu[c]))
                        var_term_2 = add(var_term_2, var_term)
            var[c] = var_term_2*reciprocal(real(len_n*len_n2*len_n3))
            r[c] = real(1.0)/sqrt(var[c] + real(1e-05))
    if (stage == 4 or stage == ALL) and part == 0:
        for each_part in range(parts):
            for c in range(len_c):
                d_r_parts[each_part, c] = real(0.0)
                d_mu_term_5_parts[each_part, c] = real(0.0)
    if stage == 5 or stage == ALL:
        for row in share(len_c*len_n, part, parts):
            n, c = divmod(row, len_c)
            for n2 in range(len_n2):
                d_r_parts_so_far = d_r_parts[part, c]
                d_mu_term_5_parts_so_far = d_mu_term_5_parts[part, c]
                for n3 in range(len_n3):
                    d_r_term = weight[c]*d_y[n, c, n2, n3]*(input[n, c, n2, n3] - mu[c])
                    d_r_parts_so_far = add(d_r_parts_so_far, d_r_term)
                    d_mu_term_4 = -r[c]*weight[c]*d_y[n, c, n2, n3]
                    d_mu_term_5_parts_so_far = add(d_mu_term_5_parts_so_far, d_mu_term_4)
                d_r_parts[part, c] = d_r_parts_so_far
                d_mu_term_5_parts[part, c] = d_mu_term_5_parts_so_far
    if (stage == 6 or stage == ALL) and part == 0:
        for c in range(len_c):
            d_r[c] = real(0.0)
            d_mu_term_5[c] = real(0.0)
        for each_part in range(parts):
            for c in range(len_c):
                d_r[c] = add(d_r[c], d_r_parts[each_part, c])
                d_mu_term_5[c] = add(d_mu_term_5[c], d_mu_term_5_parts[each_part, c])
    if stage == 7 or stage == ALL:
        for c in share(len_c, part, parts):
            d_var = -real(0.5)*d_r[c]/power(var[c] + real(1e-05), real(1.5))
            d_mu_term = d_var*reciprocal(real(len_n*len_n2*len_n3))
            d_mu_term_3 = real(0.0)
            for n in range(len_n):
                for n2 in range(len_n2):
                    for n3 in range(len_n3):
                        d_input_term_2[c, n, n2, n3] = d_mu_term*(real(2.0)*input[n, c, n2, n3] - real(2.0)*mu[c])
                        d_mu_term_2 = d_mu_term*(real(2.0)*mu[c] - real(2.0)*input[n, c, n2, n3])
                        d_mu_term_3 = add(d_mu_term_3, d_mu_term_2)
            d_mu = d_mu_term_3 + d_mu_term_5[c]
            d_input_term_3[c] = d_mu*reciprocal(real(len_n*len_n2*len_n3))
    if (stage == 8 or stage == ALL) and part == 0:
        for each_part in range(parts):
            for c in range(len_c):
                d_weight_parts[each_part, c] = real(0.0)
                d_bias_parts[each_part, c] = real(0.0)
    if stage == 9 or stage == ALL:
        for row in share(len_c*len_n, part, parts):
            n, c = divmod(row, len_c)
            for n2 in range(len_n2):
                d_weight_parts_so_far = d_weight_parts[part, c]
                d_bias_parts_so_far = d_bias_parts[part, c]
                for n3 in range(len_n3):
                    d_input_term = r[c]*weight[c]*d_y[n, c, n2, n3]
                    d_input[n, c, n2, n3] = d_input_term + d_input_term_2[c, n, n2, n3] + d_input_term_3[c]
                    d_weight_term = r[c]*d_y[n, c, n2, n3]*(input[n, c, n2, n3] - mu[c])
                    d_weight_parts_so_far = add(d_weight_parts_so_far, d_weight_term)
                    d_bias_parts_so_far = add(d_bias_parts_so_far, d_y[n, c, n2, n3])
                d_weight_parts[part, c] = d_weight_parts_so_far
                d_bias_parts[part, c] = d_bias_parts_so_far
    if (stage == 10 or stage == ALL) and part == 0:
        for c in range(len_c):
            d_weight[c] = real(0.0)
            d_bias[c] = real(0.0)
        for each_part in range(parts):
            for c in range(len_c):
                d_weight[c] = add(d_weight[c], d_weight_parts[each_part, c])
                d_bias[c] = add(d_bias[c], d_bias_parts[each_part, c])


def backward_plan(d_y, input, weight, bias):
    len_n = shape_of('d_y', d_y, 4)[0]
    len_c = shape_of('d_y', d_y, 4)[1]
    len_n2 = shape_of('d_y', d_y, 4)[2]
    len_n3 = shape_of('d_y', d_y, 4)[3]
    require('d_y', d_y, (len_n, len_c, len_n2, len_n3))
    require('input', input, (len_n, len_c, len_n2, len_n3))
    require('weight', weight, (len_c,))
    require('bias', bias, (len_c,))
    loops, sizes, room = planned(
        backward_loops, (len_n, len_c, len_n2, len_n3),
        costs=[0, len_c*len_n*len_n2*len_n3, 0, 2*len_c*len_n*len_n2*len_n3 + 4*len_c, 0, 4*len_c*len_n*len_n2*len_n3, 0, 3*len_c*len_n*len_n2*len_n3 + 5*len_c, 0, 5*len_c*len_n*len_n2*len_n3, 0],
        shared=lambda parts: [(len_c,), (parts, len_c), (len_c,), (len_c,), (len_c,), (len_c,), (parts, len_c), (len_c, len_n, len_n2, len_n3), (len_c,), (parts, len_c), (len_c,), (parts, len_c), (parts, len_c)],
        private=[],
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
