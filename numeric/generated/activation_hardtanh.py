# Generated from derivations.activations.ACTIVATIONS['hardtanh'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 3
    return select(t <= real(-1.0), real(-1.0), select(t >= real(1.0), real(1.0), t))


@formula
def rho_slope(t):  # operations: 3
    return select((t <= real(-1.0)) | (t >= real(1.0)), real(0.0), real(1.0))
