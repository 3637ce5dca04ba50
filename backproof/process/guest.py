"""Running a check inside someone else's process, and leaving that process as it was."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from derivations.process_state import Turns, warnings_ignored

_TURNS = Turns()


@contextmanager
def as_guest() -> Iterator[None]:
    """Let one check run at a time, whatever the caller's settings, and keep their random state.

    Two checks at once could call one object that keeps its activations between calls, and fail
    right code. They would gain little, since both would wait for the interpreter's lock.
    """
    with _TURNS.lock, warnings_ignored(), np.errstate(all="ignore"), ExitStack() as restore:
        # The checked code's constructors draw their first weights from these.
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
        yield
