# Generated from derivations.activations.ACTIVATIONS['gelu'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 8
    return real(0.5)*t*erfc(-real(0.7071067811865476)*t)


@formula
def rho_slope(t):  # operations: 19
    return real(0.3989422804014327)*t*exp(-real(0.5)*(t*t)) + real(0.5)*erfc(-real(0.7071067811865476)*t)
