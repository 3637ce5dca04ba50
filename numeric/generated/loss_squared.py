# Generated from the squared entry of derivations.losses by `backproof generate`. Do not edit.


@formula
def distance(h, y):  # operations: 3
    return real(0.5)*((h - y)*(h - y))


@formula
def distance_slope(h, y):  # operations: 1
    return h - y
