# Generated from derivations/graph/layers.py by `backproof generate`. Do not edit.
# query[n,n2,i,d], key[n,n2,j,d], value[n,n2,j,v]
# score[n,n2,i,j] = 1/sqrt(len(d)) * sum(d, query[n,n2,i,d] * key[n,n2,j,d])
# masked[n,n2,i,j] = score[n,n2,i,j]
# top[n,n2,i] = shift(j, masked[n,n2,i,j])
# growth[n,n2,i,j] = exp(masked[n,n2,i,j] - top[n,n2,i])
# total[n,n2,i] = sum(j, growth[n,n2,i,j])
# p[n,n2,i,j] = growth[n,n2,i,j] / total[n,n2,i]
# y[n,n2,i,v] = sum(j, p[n,n2,i,j] * value[n,n2,j,v])


@kernel
def forward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(8), work: results(1),
    query: reals(4),
    key: reals(4),
    value: reals(4),
    y: results(4),
):
    parts, stride, len_n, len_n2, len_i, len_d, len_j, len_v = sizes
    free = beyond(address(work), thread * stride)
    score_term, free = array_at(free, (len_i, len_j)), beyond(free, len_i*len_j)
    score, free = array_at(free, (len_j,)), beyond(free, len_j)
    growth, free = array_at(free, (len_j,)), beyond(free, len_j)
    p, free = array_at(free, (len_i, len_j)), beyond(free, len_i*len_j)
    if stage == 0 or stage == ALL:
        for row in share(len_n*len_n2, part, parts):
            n, n2 = divmod(row, len_n2)
            multiply(  # score_term[i, j] from query[n, n2, i, d] * key[n, n2, j, d]
                matrix(score_term, 0, len_j, False),
                matrix(query, len_d*len_i*len_n2*n + len_d*len_i*n2, len_d, False),
                matrix(key, len_d*len_j*len_n2*n + len_d*len_j*n2, len_d, True),
                len_i, len_j, len_d, False, 0, 1,
            )
            for i in range(len_i):
                top = -INF
                for j in range(len_j):
                    score[j] = score_term[i, j]*reciprocal(sqrt(real(len_d)))
                    top = larger(top, score[j])
                total = real(0.0)
                for j in range(len_j):
                    growth[j] = exp(score[j] - top)
                    total = add(total, growth[j])
                for j in range(len_j):
                    p[i, j] = growth[j]*reciprocal(total)
            multiply(  # y[n, n2, i, v] from p[i, j] * value[n, n2, j, v]
                matrix(y, len_i*len_n2*len_v*n + len_i*len_v*n2, len_v, False),
                matrix(p, 0, len_j, False),
                matrix(value, len_j*len_n2*len_v*n + len_j*len_v*n2, len_v, False),
                len_i, len_v, len_j, False, 0, 1,
            )


def forward_plan(query, key, value):
    len_n = shape_of('query', query, 4)[0]
    len_n2 = shape_of('query', query, 4)[1]
    len_i = shape_of('query', query, 4)[2]
    len_d = shape_of('query', query, 4)[3]
    len_j = shape_of('key', key, 4)[2]
    len_v = shape_of('value', value, 4)[3]
    require('query', query, (len_n, len_n2, len_i, len_d))
    require('key', key, (len_n, len_n2, len_j, len_d))
    require('value', value, (len_n, len_n2, len_j, len_v))
    loops, sizes, room = planned(
        forward_loops, (len_n, len_n2, len_i, len_d, len_j, len_v),
        costs=[len_d*len_i*len_j*len_n*len_n2/16 + len_i*len_j*len_n*len_n2*len_v/16 + 5*len_i*len_j*len_n*len_n2 + 2*len_i*len_n*len_n2],
        shared=lambda parts: [],
        private=[(len_i, len_j), (len_j,), (len_j,), (len_i, len_j)],
    )

    def call(query, key, value):
        y = np.empty((len_n, len_n2, len_i, len_v), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), query, key, value, y)
        return y

    return call


def forward(query, key, value):
    query = as_given('query', query, False)
    key = as_given('key', key, False)
    value = as_given('value', value, False)
    return forward_plan(query, key, value)(query, key, value)


@kernel
def backward_loops(
    stage: INT, part: INT, thread: INT,
    sizes: lengths(8), work: results(1),
    d_y: reals(4),
    query: reals(4),
    key: reals(4),
    value: reals(4),
    d_query: results(4),
    d_key: results(4),
    d_value: results(4),
):
    parts, stride, len_n, len_n2, len_i, len_v, len_d, len_j = sizes
    free = beyond(address(work), thread * stride)
    score_term, free = array_at(free, (len_i, len_j)), beyond(free, len_i*len_j)
    score, free = array_at(free, (len_j,)), beyond(free, len_j)
    growth, free = array_at(free, (len_j,)), beyond(free, len_j)
    d_p, free = array_at(free, (len_i, len_j)), beyond(free, len_i*len_j)
    d_key_term, free = array_at(free, (len_i, len_j)), beyond(free, len_i*len_j)
    p, free = array_at(free, (len_i, len_j)), beyond(free, len_i*len_j)
    if stage == 0 or stage == ALL:
        for row in share(len_n*len_n2, part, parts):
            n, n2 = divmod(row, len_n2)
            multiply(  # score_term[i, j] from query[n, n2, i, d] * key[n, n2, j, d]
                matrix(score_term, 0, len_j, False),
                matrix(query, len_d*len_i*len_n2*n + len_d*len_i*n2, len_d, False),
                matrix(key, len_d*len_j*len_n2*n + len_d*len_j*n2, len_d, True),
                len_i, len_j, len_d, False, 0, 1,
            )
            multiply(  # d_p[i, j] from d_y[n, n2, i, v] * value[n, n2, j, v]
                matrix(d_p, 0, len_j, False),
                matrix(d_y, len_i*len_n2*len_v*n + len_i*len_v*n2, len_v, False),
                matrix(value, len_j*len_n2*len_v*n + len_j*len_v*n2, len_v, True),
                len_i, len_j, len_v, False, 0, 1,
            )
            for i in range(len_i):
                top = -INF
                for j in range(len_j):
                    score[j] = score_term[i, j]*reciprocal(sqrt(real(len_d)))
                    top = larger(top, score[j])
                total = real(0.0)
                for j in range(len_j):
                    growth[j] = exp(score[j] - top)
                    total = add(total, growth[j])
                d_total = real(0.0)
                for j in range(len_j):
                    d_total_term = -growth[j]*d_p[i, j]*(reciprocal(total)*reciprocal(total))
                    d_total = add(d_total, d_total_term)
                for j in range(len_j):
                    d_growth_term = d_p[i, j]*reciprocal(total)
                    d_growth = d_growth_term + d_total
                    d_score = d_growth*growth[j]
                    d_key_term[i, j] = d_score*reciprocal(sqrt(real(len_d)))
                    p[i, j] = growth[j]*reciprocal(total)
            multiply(  # d_query[n, n2, i, d] from d_key_term[i, j] * key[n, n2, j, d]
                matrix(d_query, len_d*len_i*len_n2*n + len_d*len_i*n2, len_d, False),
                matrix(d_key_term, 0, len_j, False),
                matrix(key, len_d*len_j*len_n2*n + len_d*len_j*n2, len_d, False),
                len_i, len_d, len_j, False, 0, 1,
            )
            multiply(  # d_key[n, n2, j, d] from d_key_term[i, j] * query[n, n2, i, d]
                matrix(d_key, len_d*len_j*len_n2*n + len_d*len_j*n2, len_d, False),
                matrix(d_key_term, 0, len_j, True),
                matrix(query, len_d*len_i*len_n2*n + len_d*len_i*n2, len_d, False),
                len_j, len_d, len_i, False, 0, 1,
            )
            multiply(  # d_value[n, n2, j, v] from p[i, j] * d_y[n, n2, i, v]
                matrix(d_value, len_j*len_n2*len_v*n + len_j*len_v*n2, len_v, False),
                matrix(p, 0, len_j, True),
                matrix(d_y, len_i*len_n2*len_v*n + len_i*len_v*n2, len_v, False),
                len_j, len_v, len_i, False, 0, 1,
            )


def backward_plan(d_y, query, key, value):
    len_n = shape_of('d_y', d_y, 4)[0]
    len_n2 = shape_of('d_y', d_y, 4)[1]
    len_i = shape_of('d_y', d_y, 4)[2]
    len_v = shape_of('d_y', d_y, 4)[3]
    len_d = shape_of('query', query, 4)[3]
    len_j = shape_of('key', key, 4)[2]
    require('d_y', d_y, (len_n, len_n2, len_i, len_v))
    require('query', query, (len_n, len_n2, len_i, len_d))
    require('key', key, (len_n, len_n2, len_j, len_d))
    require('value', value, (len_n, len_n2, len_j, len_v))
    loops, sizes, room = planned(
        backward_loops, (len_n, len_n2, len_i, len_v, len_d, len_j),
        costs=[3*len_d*len_i*len_j*len_n*len_n2/16 + len_i*len_j*len_n*len_n2*len_v/8 + 11*len_i*len_j*len_n*len_n2 + 3*len_i*len_n*len_n2],
        shared=lambda parts: [],
        private=[(len_i, len_j), (len_j,), (len_j,), (len_i, len_j), (len_i, len_j), (len_i, len_j)],
    )

    def call(d_y, query, key, value):
        d_query = np.empty((len_n, len_n2, len_i, len_d), DTYPE)
        d_key = np.empty((len_n, len_n2, len_j, len_d), DTYPE)
        d_value = np.empty((len_n, len_n2, len_j, len_v), DTYPE)
        loops(ALL, 0, 0, sizes, np.empty(room, DTYPE), d_y, query, key, value, d_query, d_key, d_value)
        return d_query, d_key, d_value

    return call


def backward(d_y, query, key, value):
    d_y = as_given('d_y', d_y, False)
    query = as_given('query', query, False)
    key = as_given('key', key, False)
    value = as_given('value', value, False)
    return backward_plan(d_y, query, key, value)(d_y, query, key, value)
