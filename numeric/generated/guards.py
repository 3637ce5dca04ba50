# Generated from derivations/epsilon_guards.py by `backproof generate`. Do not edit.
"""Cross-entropies guarded by an epsilon."""

from derivations.guard import Guard

# By whether the output is a softmax.
LOSS_GUARDS: dict[bool, tuple[Guard, ...]] = {
    False: (
        Guard("epsilon-in-log", "in the loss, {eps} is added inside the logarithm", """
@formula
def cost(z, y):  # operations: 11
    v0 = sigmoid(z)
    return -y*log(eps + v0) - (real(1.0) - y)*log(eps + real(1.0) - v0)
"""),
        Guard("clipped-output", "in the loss, outputs are clipped {eps} short of 0 and 1", """
@formula
def cost(z, y):  # operations: 12
    v0 = sigmoid(z)
    v1 = select(eps > v0, eps, select(v0 > real(1.0) - eps, real(1.0) - eps, v0))
    return -y*log(v1) - (real(1.0) - y)*log(real(1.0) - v1)
"""),
        Guard("clipped-output", "in the loss, the logarithm's argument is kept above {eps}", """
@formula
def cost(z, y):  # operations: 12
    v0 = sigmoid(z)
    return -y*log(select(eps > v0, eps, v0)) - (real(1.0) - y)*log(select(eps > real(1.0) - v0, eps, real(1.0) - v0))
"""),
        Guard("epsilon-in-log", "in the loss, {eps} is added inside log(h)", """
@formula
def cost(z, y):  # operations: 10
    v0 = sigmoid(z)
    return -y*log(eps + v0) - (real(1.0) - y)*log(real(1.0) - v0)
"""),
        Guard("epsilon-in-log", "in the loss, {eps} is added inside log(1 - h)", """
@formula
def cost(z, y):  # operations: 10
    v0 = sigmoid(z)
    return -y*log(v0) - (real(1.0) - y)*log(eps + real(1.0) - v0)
"""),
    ),
    True: (
        Guard("epsilon-in-log", "in the loss, {eps} is added inside the logarithm", """
@formula
def cost(z, h, L, y):  # operations: 4
    return -y*log(eps + h)
"""),
        Guard("clipped-output", "in the loss, outputs are clipped {eps} short of 0 and 1", """
@formula
def cost(z, h, L, y):  # operations: 6
    return -y*log(select(eps > h, eps, select(h > real(1.0) - eps, real(1.0) - eps, h)))
"""),
        Guard("clipped-output", "in the loss, the logarithm's argument is kept above {eps}", """
@formula
def cost(z, h, L, y):  # operations: 4
    return -y*log(select(eps > h, eps, h))
"""),
    ),
}

# By whether the output is a softmax.
GRADIENT_GUARDS: dict[bool, tuple[Guard, ...]] = {
    False: (
        Guard("epsilon-in-log", "in the gradient, {eps} is added inside the logarithm", """
@formula
def delta(z, y):  # operations: 12
    v0 = sigmoid(z)
    return v0*((real(1.0) - y)/(eps + real(1.0) - v0) - y/(eps + v0))*sigmoid(-z)
"""),
        Guard("clipped-output", "in the gradient, outputs are clipped {eps} short of 0 and 1", """
@formula
def delta(z, y):  # operations: 24
    v0 = sigmoid(z)
    v1 = select((eps > v0) | (v0 > real(1.0) - eps), real(0.0), real(1.0))
    return v0*(v1*(real(1.0) - y)/(real(1.0) - select(eps > v0, eps, select(v0 > real(1.0) - eps, real(1.0) - eps, v0))) - v1*y*select(eps > v0, real(1.0)/eps, select(v0 > real(1.0) - eps, real(1.0)/(real(1.0) - eps), real(1.0)/v0)))*sigmoid(-z)
"""),
        Guard("clipped-output", "in the gradient, the logarithm's argument is kept above {eps}", """
@formula
def delta(z, y):  # operations: 24
    v0 = sigmoid(z)
    return v0*(-y*select(eps > v0, real(0.0), real(1.0))*select(eps > v0, real(1.0)/eps, real(1.0)/v0) - (real(1.0) - y)*select(eps > real(1.0) - v0, real(0.0), real(-1.0))*select(eps > real(1.0) - v0, real(1.0)/eps, real(1.0)/(real(1.0) - v0)))*sigmoid(-z)
"""),
        Guard("epsilon-in-log", "in the gradient, {eps} is added inside log(h)", """
@formula
def delta(z, y):  # operations: 11
    v0 = sigmoid(z)
    return v0*((real(1.0) - y)/(real(1.0) - v0) - y/(eps + v0))*sigmoid(-z)
"""),
        Guard("epsilon-in-log", "in the gradient, {eps} is added inside log(1 - h)", """
@formula
def delta(z, y):  # operations: 11
    v0 = sigmoid(z)
    return v0*((real(1.0) - y)/(eps + real(1.0) - v0) - y/v0)*sigmoid(-z)
"""),
        Guard("clipped-output", "in the gradient, a divisor is clipped at {eps}", """
@formula
def delta(z, y):  # operations: 19
    v0 = sigmoid(z)
    return v0*((real(1.0) - y)/(real(1.0) - select(eps > v0, eps, select(v0 > real(1.0) - eps, real(1.0) - eps, v0))) - y*select(eps > v0, real(1.0)/eps, select(v0 > real(1.0) - eps, real(1.0)/(real(1.0) - eps), real(1.0)/v0)))*sigmoid(-z)
"""),
        Guard("epsilon-in-quotient", "in the gradient, {eps} is added to the divisor h(1 - h)", """
@formula
def delta(z, y):  # operations: 10
    v0 = sigmoid(z)
    return v0*(v0 - y)*sigmoid(-z)/(eps + v0*(real(1.0) - v0))
"""),
        Guard("clipped-output", "in the gradient, outputs are clipped {eps} short of 0 and 1", """
@formula
def delta(z, y):  # operations: 5
    v0 = sigmoid(z)
    return select(eps > v0, eps, select(v0 > real(1.0) - eps, real(1.0) - eps, v0)) - y
"""),
    ),
    True: (
        Guard("epsilon-in-log", "in the gradient, {eps} is added inside the logarithm", """
@formula
def pull(z, h, L, y):  # operations: 3
    return h*y/(eps + h)
@formula
def delta(z, h, L, P, y):  # operations: 4
    return h*(P - y/(eps + h))
"""),
        Guard("clipped-output", "in the gradient, outputs are clipped {eps} short of 0 and 1", """
@formula
def pull(z, h, L, y):  # operations: 12
    return h*y*select((eps > h) | (h > real(1.0) - eps), real(0.0), real(1.0))*select(eps > h, real(1.0)/eps, select(h > real(1.0) - eps, real(1.0)/(real(1.0) - eps), real(1.0)/h))
@formula
def delta(z, h, L, P, y):  # operations: 13
    return h*(P - y*select((eps > h) | (h > real(1.0) - eps), real(0.0), real(1.0))*select(eps > h, real(1.0)/eps, select(h > real(1.0) - eps, real(1.0)/(real(1.0) - eps), real(1.0)/h)))
"""),
        Guard("clipped-output", "in the gradient, the logarithm's argument is kept above {eps}", """
@formula
def pull(z, h, L, y):  # operations: 7
    return h*y*select(eps > h, real(0.0), real(1.0))*select(eps > h, real(1.0)/eps, real(1.0)/h)
@formula
def delta(z, h, L, P, y):  # operations: 8
    return h*(P - y*select(eps > h, real(0.0), real(1.0))*select(eps > h, real(1.0)/eps, real(1.0)/h))
"""),
        Guard("clipped-output", "in the gradient, a divisor is clipped at {eps}", """
@formula
def pull(z, h, L, y):  # operations: 8
    return h*y*select(eps > h, real(1.0)/eps, select(h > real(1.0) - eps, real(1.0)/(real(1.0) - eps), real(1.0)/h))
@formula
def delta(z, h, L, P, y):  # operations: 9
    return h*(P - y*select(eps > h, real(1.0)/eps, select(h > real(1.0) - eps, real(1.0)/(real(1.0) - eps), real(1.0)/h)))
"""),
        Guard("clipped-output", "in the gradient, outputs are clipped {eps} short of 0 and 1", """
@formula
def delta(z, h, L, P, y):  # operations: 4
    return select(eps > h, eps, select(h > real(1.0) - eps, real(1.0) - eps, h)) - y
"""),
    ),
}

# By whether they are for the slope.
OUTPUT_GUARDS: dict[bool, tuple[Guard, ...]] = {
    False: (
        Guard("epsilon-in-log", "{eps} is added inside the logarithm", """
@formula
def distance(h, y):  # operations: 10
    return -y*log(eps + h) - (real(1.0) - y)*log(eps + real(1.0) - h)
"""),
        Guard("clipped-output", "outputs are clipped {eps} short of 0 and 1", """
@formula
def distance(h, y):  # operations: 11
    v0 = select(eps > h, eps, select(h > real(1.0) - eps, real(1.0) - eps, h))
    return -y*log(v0) - (real(1.0) - y)*log(real(1.0) - v0)
"""),
    ),
    True: (
        Guard("epsilon-in-log", "{eps} is added inside the logarithm", """
@formula
def distance_slope(h, y):  # operations: 7
    return (real(1.0) - y)/(eps + real(1.0) - h) - y/(eps + h)
"""),
        Guard("clipped-output", "outputs are clipped {eps} short of 0 and 1", """
@formula
def distance_slope(h, y):  # operations: 19
    v0 = select((eps > h) | (h > real(1.0) - eps), real(0.0), real(1.0))
    return v0*(real(1.0) - y)/(real(1.0) - select(eps > h, eps, select(h > real(1.0) - eps, real(1.0) - eps, h))) - v0*y*select(eps > h, real(1.0)/eps, select(h > real(1.0) - eps, real(1.0)/(real(1.0) - eps), real(1.0)/h))
"""),
        Guard("clipped-output", "a divisor is clipped at {eps}", """
@formula
def distance_slope(h, y):  # operations: 14
    return (real(1.0) - y)/(real(1.0) - select(eps > h, eps, select(h > real(1.0) - eps, real(1.0) - eps, h))) - y*select(eps > h, real(1.0)/eps, select(h > real(1.0) - eps, real(1.0)/(real(1.0) - eps), real(1.0)/h))
"""),
        Guard("epsilon-in-quotient", "{eps} is added to h(1 - h)", """
@formula
def distance_slope(h, y):  # operations: 5
    return (h - y)/(eps + h*(real(1.0) - h))
"""),
    ),
}
