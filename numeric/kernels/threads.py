"""Running a kernel that releases the GIL on several threads, and keeping BLAS out of their way."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

from derivations.errors import InputError

MOST_THREADS = 8


def thread_count() -> int:
    """BACKPROOF_THREADS, or else the number of cores that this process may use."""
    if chosen := os.environ.get("BACKPROOF_THREADS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise InputError(f"BACKPROOF_THREADS is {chosen!r}. Set it to a positive whole number.")
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_together(task: Callable[[], None], threads: int) -> None:
    """Run `task` here and on up to `threads - 1` workers. Any one call must be able to do it all."""
    workers: list[Future[None]] = []
    with suppress(RuntimeError):  # no thread can start, as when the interpreter is exiting
        for _ in range(threads - 1):
            workers.append(_shared.pool.submit(task))
    task()
    for worker in workers:
        if not worker.cancel():
            worker.result()


@cache
def gemm_address(bits: int) -> int:
    """The address of the matrix product in SciPy's BLAS."""
    from numba.extending import get_cython_function_address

    name = "dgemm" if bits == 64 else "sgemm"
    return int(get_cython_function_address("scipy.linalg.cython_blas", name))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The setting is process-wide, so the last caller out restores it."""
    shared = _shared
    with shared.lock:
        if shared.blas_users == 0:
            shared.blas_limit.enter_context(_blas_libraries().limit(limits=1))
        shared.blas_users += 1
    try:
        yield
    finally:
        with shared.lock:
            shared.blas_users -= 1
            if shared.blas_users == 0:
                shared.blas_limit.close()


@cache
def _blas_libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    gemm_address(64)  # the controller sees only libraries that are already loaded
    return ThreadpoolController().select(user_api="blas")


class _Shared:
    """What the threads of one process share."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(MOST_THREADS - 1, thread_name_prefix="backproof")
        self.lock = threading.Lock()
        self.blas_users = 0
        self.blas_limit = ExitStack()


def _start_afresh() -> None:
    """A forked child has none of its parent's threads, so nobody else would lift their limit."""
    global _shared
    inherited, _shared = _shared, _Shared()
    inherited.blas_limit.close()


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
