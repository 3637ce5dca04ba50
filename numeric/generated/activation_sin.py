# Generated from derivations.activations.ACTIVATIONS['sin'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 1
    return sin(t)


@formula
def rho_slope(t):  # operations: 1
    return cos(t)
