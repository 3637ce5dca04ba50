# Generated from derivations/codegen/templates/loops.py.in by `backproof generate`. Do not edit.
"""The loops that apply an objective's formulas to hidden units and to weights."""


@cfunc(ACTIVATE, cache=CACHED, **OPTIONS)
def activate(logits, values, count):
    """Fill `values`, and replace the logits by the slopes there."""
    for i in range(count):
        t = logits[i]
        value, slope = hidden(t), hidden_slope(t)
        # A comparison, as in ReLU, would turn the NaN of an overflowed sum into a number.
        values[i] = select(t == t, value, t)
        logits[i] = select(t == t, slope, t)


@cfunc(PULL_BACK, cache=CACHED, **OPTIONS)
def pull_back(upstream, slopes, count):
    """Replace the derivatives by a layer's values with those by its logits."""
    for i in range(count):
        upstream[i] = hidden_delta(upstream[i], slopes[i])


@cfunc(PENALISE, cache=CACHED, **OPTIONS)
def penalise(weights, values, slopes, count):
    for i in range(count):
        w = weights[i]
        values[i] = penalty(w)
        slopes[i] = penalty_slope(w)
