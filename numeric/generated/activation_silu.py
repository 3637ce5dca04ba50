# Generated from derivations.activations.ACTIVATIONS['silu'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 2
    return t*sigmoid(t)


@formula
def rho_slope(t):  # operations: 6
    v0 = sigmoid(t)
    return t*v0*sigmoid(-t) + v0
