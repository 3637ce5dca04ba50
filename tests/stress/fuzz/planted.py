"""Faults of every kind, which the harness must report. Prints what it made of each, as JSON."""

import ctypes
import json
import time
import warnings

from derivations.errors import InputError
from tests.stress.fuzz.harness import Target, fuzz


def refuse(message="No."):
    raise InputError(message)


def hide_a_hog():
    try:
        bytearray(2**40)
    except MemoryError:
        refuse("It does not fit in memory.")


PLANTED = {
    "nothing": lambda: None,
    "refusal": refuse,
    "exception": lambda: 1 / 0,
    "segfault": lambda: ctypes.string_at(0),
    "loop in C": lambda: sum(range(10**15)),
    "wait": lambda: time.sleep(600),
    "hog": lambda: b"x" * 2**26,
    "hidden hog": hide_a_hog,
    "warning": lambda: warnings.warn("stray", RuntimeWarning, stacklevel=1),
}


def outcomes(fault):
    """Of two cases, since the harness must go on after a finding."""
    target = Target(
        lambda rng: None, lambda case: PLANTED[fault](), 2, 0.05 if fault in HANGS else 30
    )
    return dict(fuzz(target, 0, range(2), memory_mib=32)[0])


HANGS = ("loop in C", "wait")

if __name__ == "__main__":
    print(json.dumps({fault: outcomes(fault) for fault in PLANTED}))
