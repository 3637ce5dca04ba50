"""One right forward layer, with no loss and no gradient."""


def affine(inputs_below, W, offset):
    return W @ inputs_below + offset, (inputs_below, W, offset)
