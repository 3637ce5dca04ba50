# Generated from derivations.activations.ACTIVATIONS['gelu_tanh'] by `backproof generate`. Do not edit.


@formula
def rho(t):  # operations: 13
    return t*sigmoid(real(1.5957691216057308)*(real(0.044715)*(t*t*t) + t))


@formula
def rho_slope(t):  # operations: 40
    v0 = sigmoid(real(1.5957691216057308)*(real(0.044715)*(t*t*t) + t))
    return real(1.5957691216057308)*t*v0*(real(0.134145)*(t*t) + real(1.0))*sigmoid(-real(1.5957691216057308)*(real(0.044715)*(t*t*t) + t)) + v0
