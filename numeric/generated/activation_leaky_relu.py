# Generated from derivations.activations.ACTIVATIONS['leaky_relu'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 2
    return select(t <= real(0.0), real(0.01)*t, t)


@formula
def rho_slope(t):  # operations: 2
    return select(t <= real(0.0), real(0.01), real(1.0))
