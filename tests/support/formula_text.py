"""Runs generated formula text on plain floats, with nothing of the kernels or the bounds."""

from types import SimpleNamespace

import numpy as np
from scipy import special

_FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "sqrt", "power")},
    **{name: getattr(np, name) for name in ("sin", "cos", "sinh", "cosh", "tanh", "atan")},
    "erf": special.erf,
    "erfc": special.erfc,
    "sigmoid": special.expit,
    "softplus": lambda t: np.logaddexp(0, t),
    "real": np.float64,
    "select": lambda condition, a, b: a if condition else b,
}


def _formula(function):
    def quietly(*arguments):
        with np.errstate(all="ignore"):  # the side of a `select` that is not chosen may be NaN
            return function(*map(np.float64, arguments))

    return quietly


def run_formulas(source, **constants):
    namespace = _FUNCTIONS | {"formula": _formula} | constants
    exec(source, namespace)
    return SimpleNamespace(**namespace)
