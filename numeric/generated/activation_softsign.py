# Generated from derivations.activations.ACTIVATIONS['softsign'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 5
    return select(t <= real(0.0), t/(real(1.0) - t), t/(t + real(1.0)))


@formula
def rho_slope(t):  # operations: 7
    return select(t <= real(0.0), real(1.0)/((t - real(1.0))*(t - real(1.0))), real(1.0)/((t + real(1.0))*(t + real(1.0))))
