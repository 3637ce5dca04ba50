"""Backpropagation with nothing but the standard library."""

import math


def unit(row, inputs):
    z = sum(w * a for w, a in zip(row, inputs, strict=True))
    return 0.5 * (1 + math.tanh(z / 2))


def evaluate(flat, inputs, hidden, classes, rows, labels, decay):
    flat = [float(w) for w in flat]
    offset = hidden * (inputs + 1)
    lower = [range(j * (inputs + 1), (j + 1) * (inputs + 1)) for j in range(hidden)]
    upper = [
        range(offset + k * (hidden + 1), offset + (k + 1) * (hidden + 1)) for k in range(classes)
    ]
    total, grad = 0.0, [0.0] * len(flat)
    for row, label in zip(rows, labels, strict=True):
        x = [1.0, *row]
        a = [1.0] + [unit([flat[i] for i in span], x) for span in lower]
        blame = [0.0] * len(a)
        for k, span in enumerate(upper):
            h = unit([flat[i] for i in span], a)
            total -= math.log(h if k == label else 1 - h)
            miss = h - 1 if k == label else h
            for j, i in enumerate(span):
                grad[i] += miss * a[j]
                blame[j] += miss * flat[i]
        for j, span in enumerate(lower, 1):
            for value, i in zip(x, span, strict=True):
                grad[i] += blame[j] * a[j] * (1 - a[j]) * value
    for span in lower + upper:
        for i in span[1:]:
            total += decay * flat[i] ** 2 / 2
            grad[i] += decay * flat[i]
    return total / len(rows), [g / len(rows) for g in grad]
