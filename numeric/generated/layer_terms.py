# Generated from derivations.network.LAYER by `backproof generate`. Do not edit.


# Each function lists the terms (c, P, Q) of a sum of matrix products c * P @ Q.
def logit_terms(W, b, A, ones):
    return [(1.0, W, A), (1.0, b, ones)]


def weight_terms(W, b, A, ones, D):
    return [(1.0, D, A.T)]


def bias_terms(W, b, A, ones, D):
    return [(1.0, D, ones.T)]


def input_terms(W, b, A, ones, D):
    return [(1.0, W.T, D)]
