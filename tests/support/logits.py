"""What a model that was read computes, by SymPy's definition of its activation."""

import numpy as np
import sympy as sp

from derivations.expressions import activation
from derivations.symbols import t


def logits(model, X):
    rho = np.vectorize(sp.lambdify(t, activation(model.hidden), "math"), otypes=[float])
    for k, theta in enumerate(model.thetas):
        X = (rho(X) if k else X) @ theta[:, 1:].T + theta[:, 0]
    return X
