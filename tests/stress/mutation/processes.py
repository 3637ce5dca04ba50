"""Forked children, each under caps and in a copy of the tree that no other is using."""

import gc
import importlib
import json
import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

MEMORY = 6 * 2**30
WALL_SECONDS = 1800  # only against a deadlock, and never a kill: a busy machine is slow too
PRELOADED = (
    "flint hypothesis.extra.numpy hypothesis.strategies ml_dtypes mpmath numba pytest "
    "scipy.linalg scipy.optimize scipy.special sympy sympy.tensor.array.expressions"
)

_Job = TypeVar("_Job")
Note = Callable[..., None]


@dataclass(frozen=True)
class Ending:
    notes: dict[str, Any]  # the last value that the child noted under each name
    signal: int | None
    seconds: float


def preload() -> None:
    """Pay once for the libraries. Nothing of the project may be loaded before the fork."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    for name in PRELOADED.split():
        importlib.import_module(name)
    sys.modules["numba"].njit(lambda x: x + 1)(1)
    gc.freeze()


def allow(seconds: float) -> None:
    """End this process after so much more CPU time, even inside compiled code."""
    signal.setitimer(signal.ITIMER_PROF, seconds)


def in_children(
    jobs: Iterable[_Job], work: Callable[[_Job, Note], None], trees: list[Path]
) -> Iterator[tuple[_Job, Path, Ending]]:
    """Do each job in a free tree. That tree stays unused until the next result is asked for."""
    waiting, free = iter(jobs), list(trees)
    running: dict[int, tuple[_Job, Path]] = {}
    try:
        while True:
            while free and (job := next(waiting, None)) is not None:
                tree = free.pop()
                _notes(tree).write_text("")
                if not (pid := os.fork()):
                    _child(work, job, tree)
                running[pid] = job, tree
            if not running:
                return
            pid, status, usage = os.wait4(-1, 0)
            job, tree = running.pop(pid)
            _end_group(pid)
            lines = _notes(tree).read_text().splitlines()
            notes = {name: value for line in lines for name, value in json.loads(line).items()}
            ended_by = os.WTERMSIG(status) if os.WIFSIGNALED(status) else None
            yield job, tree, Ending(notes, ended_by, usage.ru_utime + usage.ru_stime)
            free.append(tree)
    finally:
        for pid in running:
            os.kill(pid, signal.SIGKILL)
            _end_group(pid)
            os.waitpid(pid, 0)


def _end_group(leader: int) -> None:
    """A test that was cut short may have left a process of its own."""
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def _notes(tree: Path) -> Path:
    return tree.with_suffix(".notes")


def _child(work: Callable[[_Job, Note], None], job: _Job, tree: Path) -> None:
    def note(**facts: Any) -> None:
        with _notes(tree).open("a") as file:
            print(json.dumps(facts), file=file)

    try:
        os.setsid()
        log = os.open(tree.with_suffix(".log"), os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(log, 1)
        os.dup2(log, 2)
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.alarm(WALL_SECONDS)
        os.chdir(tree)
        sys.path.insert(0, str(tree))
        os.environ.update(PYTHONPATH=str(tree), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", CI="")
        for name in [name for name in sys.modules if name.partition(".")[0] == "tests"]:
            del sys.modules[name]
        work(job, note)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(0)
