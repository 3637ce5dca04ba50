# Generated from derivations.activations.ACTIVATIONS['softplus'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 1
    return softplus(t)


@formula
def rho_slope(t):  # operations: 1
    return sigmoid(t)
