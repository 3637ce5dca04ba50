"""How many threads or processes may work at once."""

import os

from derivations.errors import InputError


def thread_count() -> int:
    """BACKPROOF_THREADS, or else the number of cores that this process may use."""
    if chosen := os.environ.get("BACKPROOF_THREADS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise InputError(f"BACKPROOF_THREADS is {chosen!r}. Set it to a positive whole number.")
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
