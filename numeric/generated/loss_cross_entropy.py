# Generated from the cross-entropy entry of derivations.losses by `backproof generate`. Do not edit.


@formula
def distance(h, y):  # operations: 8
    return -y*log(h) - (real(1.0) - y)*log1p(-h)


@formula
def distance_slope(h, y):  # operations: 5
    return (real(1.0) - y)/(real(1.0) - h) - y/h
