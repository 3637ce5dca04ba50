# Generated from derivations.activations.ACTIVATIONS['selu'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 6
    return select(t <= real(0.0), real(1.7580993408473768)*expm1(t), real(1.0507009873554805)*t)


@formula
def rho_slope(t):  # operations: 5
    return select(t <= real(0.0), real(1.7580993408473768)*exp(t), real(1.0507009873554805))
