"""Arb's working precision, of which a process has only one."""

from collections.abc import Iterator
from contextlib import contextmanager

from flint import ctx

from derivations.process_state import Turns

_TURNS = Turns()


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    """Threads take turns, or each would compute with the other's precision and restore it."""
    with _TURNS.lock, ctx.workprec(bits):
        yield
