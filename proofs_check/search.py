"""The one place that runs Hypothesis: seeded, with every setting explicit, leaving no files."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, configuration
from hypothesis.errors import Flaky, Unsatisfiable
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
def _no_home() -> Iterator[None]:
    """Give Hypothesis nowhere to write, and leave the host's choice as it was.

    It does without its caches. A temporary folder would outlive a process that is killed.
    """
    with _HOME_LOCK:
        previous = vars(configuration).get("__hypothesis_home_directory")
        if "HYPOTHESIS_EXPERIMENTAL_OBSERVABILITY" not in os.environ:  # its logs need a home
            configuration.set_hypothesis_home_dir(os.devnull)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(previous)


@contextmanager
def _own_source_unread() -> Iterator[None]:
    """Search from a checkout as from an installed copy. Call it with the lock held.

    Hypothesis parses every module outside site-packages for constants to draw. On ours that takes
    a quarter of a check, and lets any edit change a seed's cases. It has no setting for this, so
    a private hook is used. A release without the hook searches as well, only more slowly.
    """
    providers = sys.modules.get("hypothesis.internal.conjecture.providers")
    hooks, name = getattr(providers, "__dict__", {}), "is_local_module_file"
    is_local = hooks.get(name)
    if is_local is None:
        yield
        return

    def is_foreign(*args: object, **kwargs: object) -> object:
        own = any(str(value).startswith(_OWN_FOLDERS) for value in (*args, *kwargs.values()))
        return not own and is_local(*args, **kwargs)

    hooks[name] = is_foreign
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
    with _no_home(), _own_source_unread(), suppress(_Found, Flaky, Unsatisfiable):
        probe()
    return found[0] if found else None
