# Generated from the chain rule by `backproof generate`. Do not edit.


@formula
def cost(z, y):  # operations: 2
    return distance(output(z), y)


@formula
def delta(z, y):  # operations: 4
    return distance_slope(output(z), y)*output_slope(z)
