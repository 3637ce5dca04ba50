"""The kernel of the enumeration. Its text is loaded through the kernel cache, not imported."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[np.float64]


def _sweep(inner: Array, middle: Array, outer: Array) -> float:
    """The sum over i and j of max - min over f of inner[f, j] + middle[i, f] + outer[f].

    The max serves a sign vector and the min its opposite. Functions come four at a time, so that
    the running extremes are loaded and stored less often; the loop over j is the vectorised one.
    """
    functions, lanes = inner.shape
    top, bottom, total = np.empty(lanes), np.empty(lanes), np.zeros(lanes)
    for i in range(len(middle)):
        top[:] = -np.inf
        bottom[:] = np.inf
        for f in range(0, functions, 4):
            p, q, r, s = inner[f], inner[f + 1], inner[f + 2], inner[f + 3]
            dp, dq = middle[i, f] + outer[f], middle[i, f + 1] + outer[f + 1]
            dr, ds = middle[i, f + 2] + outer[f + 2], middle[i, f + 3] + outer[f + 3]
            for j in range(lanes):
                a, b, c, d = p[j] + dp, q[j] + dq, r[j] + dr, s[j] + ds
                top[j] = max(max(max(a, b), max(c, d)), top[j])
                bottom[j] = min(min(min(a, b), min(c, d)), bottom[j])
        for j in range(lanes):
            total[j] += top[j] - bottom[j]
    result = 0.0
    for j in range(lanes):
        result += total[j]
    return result


# The caller admits no NaN. Saying so makes each max one instruction, and reorders no sum.
sweep = njit(
    "float64(float64[:, ::1], float64[:, ::1], float64[::1])",
    nogil=True,
    fastmath={"nnan", "nsz"},
    cache="__file__" in globals(),
)(_sweep)
