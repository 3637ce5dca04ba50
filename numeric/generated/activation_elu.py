# Generated from derivations.activations.ACTIVATIONS['elu'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 2
    return select(t <= real(0.0), expm1(t), t)


@formula
def rho_slope(t):  # operations: 2
    return select(t <= real(0.0), exp(t), real(1.0))
