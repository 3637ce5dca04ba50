"""The symbols that all derivations share. A second `Symbol("t")` would be another variable."""

import sympy as sp

t = sp.Symbol("t", real=True)  # the argument of an activation
z = sp.Symbol("z", real=True)  # an output unit's logit
h = sp.Symbol("h", real=True)  # an output
y = sp.Symbol("y", real=True)  # a label
w = sp.Symbol("w", real=True)  # one weight
lam = sp.Symbol("lam", nonnegative=True)
m = sp.Symbol("m", integer=True, positive=True)  # the number of samples
K = sp.Symbol("K", integer=True, positive=True)  # the number of outputs
