# Generated from derivations/codegen/templates/loops_softmax.py.in by `backproof generate`. Do not edit.
"""The loops over outputs that a softmax ties together."""


@cfunc(HEAD, cache=CACHED, **OPTIONS)
def head(logits, labels, deltas, costs, spare, outputs, samples):
    """Fill `deltas` (outputs x samples) and `costs`. `spare` has room for four rows."""
    peaks, sums = spare, at(spare, samples)
    normalisers, pulls = at(spare, 2 * samples), at(spare, 3 * samples)
    for j in range(samples):
        peaks[j] = logits[j]
    for j in range(3 * samples):
        sums[j] = real(0)
    for j in range(samples):
        costs[j] = real(0)
    for k in range(1, outputs):
        for j in range(samples):
            z = logits[k * samples + j]
            peaks[j] = select(z > peaks[j], z, peaks[j])
    # Until the last loop, `deltas` holds first the terms and then their shares.
    for k in range(outputs):
        row = k * samples
        for j in range(samples):
            z = logits[row + j] - peaks[j]
            e = term(z)
            logits[row + j] = z
            deltas[row + j] = e
            sums[j] += e
    for j in range(samples):
        normalisers[j] = normaliser(sums[j])
    for k in range(outputs):
        row = k * samples
        for j in range(samples):
            z, y, L = logits[row + j], labels[row + j], normalisers[j]
            h = share(deltas[row + j], sums[j])
            deltas[row + j] = h
            costs[j] += cost(z, h, L, y)
            pulls[j] += pull(z, h, L, y)
    for k in range(outputs):
        row = k * samples
        for j in range(samples):
            z, h, y = logits[row + j], deltas[row + j], labels[row + j]
            deltas[row + j] = delta(z, h, normalisers[j], pulls[j], y)
