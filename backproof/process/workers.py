"""Runs foreign code in a process of its own, so that whatever it does spoils one result only.

This guards against accidents. It is not a sandbox: the code has all of the user's rights.
"""

import faulthandler
import gc
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from backproof.process.shadowing import HOME, PACKAGES
from derivations.errors import InputError
from numeric.cores import thread_count

DEFAULT_TIMEOUT = 120.0
_GRACE = 2.0  # seconds for a worker whose time is up to say where it was
_LONGEST_WAIT = 1e6  # seconds; faulthandler refuses what overflows its clock
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:]; "
    "from backproof.process.workers import serve; serve()"
)
_WARDEN = 'exec 2>/dev/null; read _; kill -s KILL -- "-$1"; rm -rf -- "$2"'
# The checks use tiny arrays, on which threads only get in each other's way.
_DEFAULTS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class WorkerError(InputError):
    """The worker hung, crashed, exited or raised. The message says which, and where."""


def run_isolated(
    function: str,
    arguments: dict[str, Any],
    timeout: float = DEFAULT_TIMEOUT,
    cancelled: threading.Event | None = None,
    foreign: bool = True,
) -> Any:
    """Call `function`, given as "module:name", with keyword `arguments` in a new process.

    Arguments and result travel as JSON. What the process prints is dropped. Raises InputError if
    the function does, and WorkerError if it gives no result in any other way. Only for `foreign`
    code does Numba get an empty cache, which is deleted afterwards.
    """
    with ExitStack() as stack:
        job, answer = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
        job.write(json.dumps([function, arguments, timeout]).encode())
        job.seek(0)
        tail: deque[bytes] = deque(maxlen=64)
        deadline = time.monotonic() + timeout
        with _worker(job, answer, tail, foreign) as process:
            while process.poll() is None and time.monotonic() < deadline + _GRACE:
                if cancelled and cancelled.is_set():
                    break
                time.sleep(0.01)
        answer.seek(0)
        try:
            reply = json.load(answer)
        except ValueError:
            output = b"".join(tail).decode(errors="replace")
            late = time.monotonic() >= deadline
            raise WorkerError(_obituary(process.returncode, output, late and timeout)) from None
    if "result" not in reply:
        raise InputError(reply["refused"]) if "refused" in reply else WorkerError(reply["raised"])
    return reply["result"]


def run_all(
    function: str,
    jobs: Sequence[dict[str, Any]],
    timeout: float = DEFAULT_TIMEOUT,
    done: Callable[[int, Any], None] = lambda index, result: None,
    *,
    foreign: bool = True,
) -> Generator[Any, None, None]:
    """`run_isolated` for each job, in parallel. A job's error takes the place of its result.

    The results come in order. `done` is given each as soon as it is there, on another thread, so
    that an interruption need not lose it.
    """
    cancelled = threading.Event()

    def run(index: int) -> Any:
        try:
            result = run_isolated(function, jobs[index], timeout, cancelled, foreign)
        except InputError as error:
            result = error
        if not cancelled.is_set():
            done(index, result)
        return result

    with ThreadPoolExecutor(thread_count()) as pool:
        try:
            yield from pool.map(run, range(len(jobs)))
        finally:
            cancelled.set()


@contextmanager
def _worker(
    job: IO[bytes], answer: IO[bytes], tail: deque[bytes], foreign: bool
) -> Iterator["subprocess.Popen[bytes]"]:
    """A running worker. Afterwards neither it nor any process that it started is left."""
    # A killed worker cannot tidy up, and Numba would write its cache beside the checked file.
    scratch = tempfile.mkdtemp(prefix="backproof-")
    forced = {"TMPDIR": scratch, "MPLBACKEND": "Agg"}
    if foreign:
        forced["NUMBA_CACHE_DIR"] = scratch
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", _START, *map(os.path.abspath, sys.path)],
        stdin=job,
        stdout=answer,
        stderr=subprocess.PIPE,
        env=_DEFAULTS | dict(os.environ) | forced,
        start_new_session=True,
    )
    reader = threading.Thread(target=_drain, args=(process.stderr, tail), daemon=True)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        reader.start()
        stack.callback(reader.join, 1.0)
        stack.callback(process.wait)
        stack.callback(process.kill)
        if os.name == "posix":
            # It ends the worker's group when its input closes: here, or when we are killed.
            warden = ["/bin/sh", "-c", _WARDEN, "warden", str(process.pid), scratch]
            stack.enter_context(
                subprocess.Popen(warden, stdin=subprocess.PIPE, start_new_session=True)
            )
        yield process


def _drain(stream: IO[bytes], tail: deque[bytes]) -> None:
    with stream:
        while chunk := os.read(stream.fileno(), 1 << 16):
            tail.append(chunk)
            if len(tail) > 1 and len(tail[-2]) < 1 << 12:  # a stack is written word by word
                tail.append(b"".join(reversed([tail.pop(), tail.pop()])))


def _obituary(status: int, output: str, timeout: float) -> str:
    """Why a worker gave no answer. `timeout` is the limit if it was reached, else 0."""
    libraries = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    foreign = (*libraries, *(f"{HOME / name}{os.sep}" for name in PACKAGES), "<")
    frames = re.findall(r'File "(.+)", line (\d+) in ', output)
    own = (f" ({Path(f).name}, line {line})" for f, line in frames if not f.startswith(foreign))
    where = next(own, "")
    if timeout:
        return f"It was still running after {timeout:g} s{where}. --timeout allows more time."
    if status < 0:
        return f"It crashed: {signal.strsignal(-status) or -status}{where}."
    last = output.strip().rpartition("\n")[2][-200:]
    return f"It ended the process with status {status}." + (last and f" Its last output: {last}")


def serve() -> None:
    """The worker's side. Standard input holds the job, so the foreign code finds it at its end."""
    function, arguments, timeout = json.load(sys.stdin)
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    worker = os.getpid()
    faulthandler.enable()
    faulthandler.dump_traceback_later(min(timeout, _LONGEST_WAIT), exit=True)
    module, _, name = function.partition(":")
    try:
        gc.disable()  # importing makes many objects and no garbage
        job = getattr(import_module(module), name)
        gc.freeze()
        gc.enable()
        reply = json.dumps({"result": job(**arguments)})
    except InputError as error:
        reply = json.dumps({"refused": str(error)})
    except BaseException as error:
        reply = json.dumps({"raised": f"{type(error).__name__}: {str(error)[:500]}"})
    if os.getpid() == worker:  # and not a copy that the foreign code forked
        with suppress(OSError), answer:
            answer.write(reply)
    os._exit(0)  # threads and exit handlers of the foreign code must not hold the result up
