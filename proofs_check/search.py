"""The one place that runs Hypothesis: seeded, with every setting explicit, leaving no files."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, configuration
from hypothesis.errors import Flaky, Unsatisfiable
from hypothesis.internal.conjecture import providers
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")

_HOME_LOCK = threading.RLock()
_OWN_FOLDERS = tuple(
    f"{Path(__file__).parents[1] / package}{os.sep}"
    for package in ("backproof", "derivations", "numeric", "proofs_check")
)


class _Found(Exception):
    pass


@contextmanager
def _scratch_home() -> Iterator[None]:
    """Keep Hypothesis's files out of the working folder, and leave the host's choice as it was."""
    with _HOME_LOCK, tempfile.TemporaryDirectory(prefix="backproof-") as scratch:
        previous = vars(configuration).get("__hypothesis_home_directory")
        configuration.set_hypothesis_home_dir(scratch)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(previous)


@contextmanager
def _own_source_unread() -> Iterator[None]:
    """Search from a checkout as from an installed copy. Call it with the lock held.

    Hypothesis parses every module outside site-packages for constants to draw. On ours that takes
    a quarter of a check, and lets any edit change a seed's cases. It has no setting for this.
    """
    hooks, name = vars(providers), "is_local_module_file"
    is_local = hooks.get(name)
    if is_local is None:
        yield
        return
    hooks[name] = lambda path: not str(path).startswith(_OWN_FOLDERS) and is_local(path)
    try:
        yield
    finally:
        hooks[name] = is_local


def find_smallest(
    strategy: SearchStrategy[T], predicate: Callable[[T], bool], *, examples: int, seed: int
) -> T | None:
    """The shrunk value that satisfies `predicate`, or None if `examples` values do not.

    The predicate may call `hypothesis.target`. It may also never be called, if the strategy has
    no value, so callers count their own cases.
    """
    found: list[T] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        derandomize=False,
        phases=(Phase.generate, Phase.target, Phase.shrink),
        print_blob=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def probe(value: T) -> None:
        if predicate(value):
            found[:] = [value]
            raise _Found

    # Flaky: code that keeps state between calls failed once, and that failure stands.
    with _scratch_home(), _own_source_unread(), suppress(_Found, Flaky, Unsatisfiable):
        probe()
    return found[0] if found else None
