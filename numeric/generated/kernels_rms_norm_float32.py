# Generated from derivations/graph/layers.py by `backproof generate`. Do not edit.
# var[...] = mean(d, input[...,d]**2)
# r[...] = 1 / sqrt(var[...] + 1.1920928955078125e-07)
# y[...,d] = input[...,d] * r[...] * weight[d]


@kernel
def forward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(4),
    input: reals(2),
    weight: reals(1),
    y: results(2),
):
    parts, stride, len_n, len_d = sizes
    if stage == 0 or stage == ALL:
        for n in share(len_n, part, parts):
            var_term_2 = real(0.0)
            for d in range(len_d):
                var_term = (input[n, d]*input[n, d])
                var_term_2 = add(var_term_2, var_term)
            var = var_term_2*reciprocal(real(len_d))
            r = real(1.0)/sqrt(var + real(1.1920928955078125e-07))
            prefetch(y, n, len_d)
            prefetch(input, n + 1, len_d)
            for d in range(len_d):
                y[n, d] = input[n, d]*r*weight[d]


def forward_plan(input, weight):
    len_n = shape_of('input', input, 2)[0]
    len_d = shape_of('input', input, 2)[1]
    require('input', input, (len_n, len_d))
    require('weight', weight, (len_d,))
    loops, sizes, room = planned(
        forward_loops, (len_n, len_d),
        costs=[3*len_d*len_n + 3*len_n],
        shared=lambda parts: [],
        private=[],
    )

    def call(input, weight):
        y = np.empty((len_n, len_d), DTYPE)
        loops(ALL, 0, 0, sizes, input, weight, y)
        return y

    return call


def forward(input, weight):
    input = as_given('input', input, False)
    weight = as_given('weight', weight, False)
    return forward_plan(input, weight)(input, weight)


@kernel
def backward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(4), work: results(1),
    d_y: reals(2),
    input: reals(2),
    weight: reals(1),
    d_input: results(2),
    d_weight: results(1),
):
    parts, stride, len_n, len_d = sizes
    free = beyond(address(work), 0)
    d_weight_parts, free = array_at(free, (parts, len_d)), beyond(free, len_d*parts)
    if (stage == 0 or stage == ALL) and part == 0:
        for each_part in range(parts):
            for d in range(len_d):
                d_weight_parts[each_part, d] = real(0.0)
    if stage == 1 or stage == ALL:
        for n in share(len_n, part, parts):
            var_term_2 = real(0.0)
            d_r = real(0.0)
            for d in range(len_d):
                var_term = (input[n, d]*input[n, d])
                var_term_2 = add(var_term_2, var_term)
                d_r_term = input[n, d]*weight[d]*d_y[n, d]
                d_r = add(d_r, d_r_term)
            var = var_term_2*reciprocal(real(len_d))
            r = real(1.0)/sqrt(var + real(1.1920928955078125e-07))
            d_var = -real(0.5)*d_r/power(var + real(1.1920928955078125e-07), real(1.5))
            d_input_term_2 = d_var*reciprocal(real(len_d))
            prefetch(d_input, n, len_d)
            prefetch(d_y, n + 1, len_d)
            prefetch(input, n + 1, len_d)
            for d in range(len_d):
                d_input_term = r*weight[d]*d_y[n, d]
                d_input_term_3 = real(2.0)*input[n, d]*d_input_term_2
                d_input[n, d] = d_input_term + d_input_term_3
                d_weight_term = input[n, d]*r*d_y[n, d]
                d_weight_parts[part, d] = add(d_weight_parts[part, d], d_weight_term)
    if (stage == 2 or stage == ALL) and part == 0:
        for d in range(len_d):
            d_weight[d] = real(0.0)
        for each_part in range(parts):
            for d in range(len_d):
                d_weight[d] = add(d_weight[d], d_weight_parts[each_part, d])


def backward_plan(d_y, input, weight):
    len_n = shape_of('d_y', d_y, 2)[0]
    len_d = shape_of('d_y', d_y, 2)[1]
    require('d_y', d_y, (len_n, len_d))
    require('input', input, (len_n, len_d))
    require('weight', weight, (len_d,))
    loops, sizes, room = planned(
        backward_loops, (len_n, len_d),
        costs=[0, 9*len_d*len_n + 6*len_n, 0],
        shared=lambda parts: [(parts, len_d)],
        private=[],
    )

    def call(d_y, input, weight):
        d_input = np.empty((len_n, len_d), DTYPE)
        d_weight = np.empty((len_d,), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), d_y, input, weight, d_input, d_weight)
        return d_input, d_weight

    return call


def backward(d_y, input, weight):
    d_y = as_given('d_y', d_y, False)
    input = as_given('input', input, False)
    weight = as_given('weight', weight, False)
    return backward_plan(d_y, input, weight)(d_y, input, weight)
