# Generated from derivations/codegen/templates/loops_elementwise.py.in by `backproof generate`. Do not edit.
"""The loop over outputs that each have a cost of their own."""


@cfunc(HEAD, cache=CACHED, **OPTIONS)
def head(logits, labels, deltas, costs, spare, outputs, samples):
    """Fill `deltas` (outputs x samples) and `costs` (one for each sample)."""
    for j in range(samples):
        costs[j] = real(0)
    for k in range(outputs):
        row = k * samples
        for j in range(samples):
            z, y = logits[row + j], labels[row + j]
            value, slope = cost(z, y), delta(z, y)
            costs[j] += select(z == z, value, z)
            deltas[row + j] = slope
