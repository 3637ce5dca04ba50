# Generated from derivations.activations.ACTIVATIONS['tanh'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 1
    return tanh(t)


@formula
def rho_slope(t):  # operations: 7
    return real(4.0)*sigmoid(-real(2.0)*t)*sigmoid(real(2.0)*t)
