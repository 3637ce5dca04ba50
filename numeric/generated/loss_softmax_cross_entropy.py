# Generated from the cross-entropy entry of derivations.losses by `backproof generate`. Do not edit.


@formula
def distance(h, y):  # operations: 3
    return -y*log(h)


@formula
def distance_slope(h, y):  # operations: 2
    return -y/h
