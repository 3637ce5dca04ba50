"""Arb's intervals for a network's loss and for every entry of its gradient."""

from types import SimpleNamespace

import numpy as np

from numeric.dense.balls import enclose_entry
from numeric.enclosure.intervals import Interval


def enclose(case, objective):
    grads = []
    for layer, theta in enumerate(case.thetas):
        entries = [enclose_entry(case, objective, layer, at) for at in np.ndindex(theta.shape)]
        low, high = np.transpose([(each.low, each.high) for each in entries])
        grads.append(Interval(low.reshape(theta.shape), high.reshape(theta.shape)))
    return SimpleNamespace(loss=enclose_entry(case, objective, None, None), grads=grads)
