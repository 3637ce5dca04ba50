# Generated from derivations.activations.ACTIVATIONS['sigmoid'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 1
    return sigmoid(t)


@formula
def rho_slope(t):  # operations: 4
    return sigmoid(-t)*sigmoid(t)
