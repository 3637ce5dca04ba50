# Generated from the absolute entry of derivations.losses by `backproof generate`. Do not edit.


@formula
def distance(h, y):  # operations: 3
    return select(h < y, y - h, select(h <= y, real(0.0), h - y))


@formula
def distance_slope(h, y):  # operations: 2
    return select(h < y, real(-1.0), select(h <= y, real(0.0), real(1.0)))
