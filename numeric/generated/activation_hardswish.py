# Generated from derivations.activations.ACTIVATIONS['hardswish'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 5
    return select(t <= real(-3.0), real(0.0), select(t < real(3.0), real(0.16666666666666666)*t*(t + real(3.0)), t))


@formula
def rho_slope(t):  # operations: 5
    return select(t <= real(-3.0), real(0.0), select(t < real(3.0), real(0.3333333333333333)*t + real(0.5), real(1.0)))
