# Generated from softmax and cross-entropy by `backproof generate`. Do not edit.


@formula
def cost(z, h, L, y):  # operations: 3
    return -y*(z - L)


@formula
def pull(z, h, L, y):  # operations: 0
    return y


@formula
def delta(z, h, L, P, y):  # operations: 2
    return P*h - y
