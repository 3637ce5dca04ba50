# Generated from derivations.network.SOFTMAX by `backproof generate`. Do not edit.


@formula
def term(z):  # operations: 1
    return exp(z)


@formula
def normaliser(S):  # operations: 1
    return log(S)


@formula
def share(e, S):  # operations: 1
    return e/S
