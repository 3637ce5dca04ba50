"""Running a kernel that releases the GIL on several threads."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

MOST_THREADS = 8
_pool: ThreadPoolExecutor


def run_together(task: Callable[[], None], threads: int) -> None:
    """Run `task` here and on up to `threads - 1` workers. One call must be able to do it all."""
    workers: list[Future[None]] = []
    with suppress(RuntimeError):  # no thread can start, as when the interpreter is exiting
        for _ in range(threads - 1):
            workers.append(_pool.submit(task))
    task()
    for worker in workers:
        if not worker.cancel():
            worker.result()


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(MOST_THREADS - 1, thread_name_prefix="backproof")


_new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)  # a child has none of its parent's threads
