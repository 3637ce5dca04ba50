# Generated from derivations.activations.ACTIVATIONS['mish'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 3
    return t*tanh(softplus(t))


@formula
def rho_slope(t):  # operations: 13
    v0 = softplus(t)
    return real(4.0)*t*sigmoid(t)*sigmoid(-real(2.0)*v0)*sigmoid(real(2.0)*v0) + tanh(v0)
