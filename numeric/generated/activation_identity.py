# Generated from derivations.activations.ACTIVATIONS['identity'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 0
    return t


@formula
def rho_slope(t):  # operations: 0
    return real(1.0)
