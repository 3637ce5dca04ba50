# Generated from derivations.network.PENALTY and the chain rule by `backproof generate`. Do not edit.


@formula
def penalty(w):  # operations: 1
    return (w*w)


@formula
def penalty_slope(w):  # operations: 1
    return real(2.0)*w


@formula
def hidden_delta(upstream, slope):  # operations: 1
    return slope*upstream
