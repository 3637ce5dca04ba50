# Generated from sigmoid and cross-entropy by `backproof generate`. Do not edit.


@formula
def cost(z, y):  # operations: 7
    return y*softplus(-z) + (real(1.0) - y)*softplus(z)


@formula
def delta(z, y):  # operations: 7
    return (real(1.0) - y)*sigmoid(z) - y*sigmoid(-z)
