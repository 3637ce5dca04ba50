"""A right optimiser step, with no loss and no gradient."""


def adam_move(params, slopes, first, second, t, b1=0.9, b2=0.999):
    t += 1
    for i in range(len(params) // 2):
        for key in (f"W{i + 1}", f"b{i + 1}"):
            first[key] = b1 * first[key] + (1 - b1) * slopes[key]
            second[key] = b2 * second[key] + (1 - b2) * slopes[key] ** 2
            size = (second[key] / (1 - b2**t)) ** 0.5 + 1e-8
            params[key] = params[key] - 0.01 * first[key] / (1 - b1**t) / size
    return params, first, second, t
