"""Small helpers that accept almost any arguments."""


def first_given(value, fallback):
    return fallback if value is None else value


def split_evenly(total, parts):
    assert 0 < parts <= total
    return [total // parts + (i < total % parts) for i in range(parts)]


def warps_for(block):
    return 4 if block < 2048 else 8


def flatten(x, layout):
    return x.reshape(layout)


def restore(x, saved, layout):
    return x.reshape(layout).reshape(saved)
