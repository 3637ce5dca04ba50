# Generated from the chain rule by `backproof generate`. Do not edit.


@formula
def cost(z, h, L, y):  # operations: 1
    return distance(h, y)


@formula
def pull(z, h, L, y):  # operations: 3
    return -h*distance_slope(h, y)


@formula
def delta(z, h, L, P, y):  # operations: 4
    return P*h + h*distance_slope(h, y)
