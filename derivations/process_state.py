"""Using what a whole process shares, without disturbing its other threads."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Turns:
    """A re-entrant lock that a forked child finds free, since its holder is not in the child."""

    def __init__(self) -> None:
        self._renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self.lock = threading.RLock()


class _FromThisThread:
    """Takes the place of a filter's pattern, and matches by the thread and not by the message."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self.over = False

    def match(self, message: str) -> bool:
        return not self.over and threading.get_ident() == self.thread


@contextmanager
def warnings_ignored() -> Iterator[None]:
    """Ignore this thread's warnings, and then undo any change to the filters.

    `warnings.catch_warnings` would silence every thread, and for good if two of them overlap.
    """
    filters: Any = warnings.filters
    before, mine = list(filters), _FromThisThread()
    filters.insert(0, ("ignore", mine, Warning, None, 0))
    try:
        yield
    finally:
        mine.over = True
        filters[:] = [f for f in before if not (isinstance(f[1], _FromThisThread) and f[1].over)]
