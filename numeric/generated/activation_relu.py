# Generated from derivations.activations.ACTIVATIONS['relu'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 1
    return select(t <= real(0.0), real(0.0), t)


@formula
def rho_slope(t):  # operations: 1
    return select(t <= real(0.0), real(0.0), real(1.0))
