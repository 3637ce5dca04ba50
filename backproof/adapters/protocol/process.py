"""A long-lived process that answers each request with one line."""

import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import IO

from derivations.errors import InputError
from proofs_check.conformance.subject import CandidateError

PATIENCE = 30.0  # seconds for one line
LONGEST_LINE = 2**24  # bytes
_RESTART_BUDGET = 10.0  # seconds, over a whole check
_KEPT_ERRORS = 400  # bytes from the end of standard error


class GivenUpError(CandidateError):
    """After this error the process is not started again."""


class Process:
    """Starts on first use, and again after a crash, so that the crashing input can be shrunk.

    `greet` is given the first line of every start, and raises if that will not do.
    """

    def __init__(
        self,
        arguments: Sequence[str],
        greet: Callable[[bytes], None],
        *,
        folder: Path | None = None,
        patience: float = PATIENCE,
    ) -> None:
        self._arguments, self._greet, self._folder = arguments, greet, folder
        self._patience = patience
        self._child: _Child | None = None
        self._has_run = False
        self._restarting = 0.0
        self._given_up = ""

    def start(self) -> "_Child":
        if self._child:
            return self._child
        if self._restarting > _RESTART_BUDGET:
            self._given_up = "it has stopped too often"
        if self._given_up:
            raise GivenUpError(f"Not run: {self._given_up}.")
        began = time.monotonic()
        self._child = child = _Child(self._arguments, self._folder)
        try:
            self._greet(self._line(child, "its greeting"))
        finally:
            self._restarting += time.monotonic() - began if self._has_run else 0
            self._has_run = True
        return child

    def ask(self, request: bytes) -> bytes:
        try:
            child = self.start()
        except GivenUpError:
            raise
        except (CandidateError, InputError, OSError) as error:
            self.stop()
            raise CandidateError(f"It did not start again. {error}") from None
        child.requests.put(request)
        return self._line(child, "an answer")

    def stop(self, grace: float = 0.0) -> None:
        if self._child:
            self._child.stop(grace)
            self._child = None

    def _line(self, child: "_Child", awaited: str) -> bytes:
        try:
            line = child.lines.get(timeout=self._patience)
        except Empty:
            self._given_up = "it fell silent on an earlier input"
            self.stop()
            raise GivenUpError(
                f"Silence: {self._patience:g} s passed without {awaited}. End each line with a "
                f"newline, and flush standard output after it.{child.last_words}"
            ) from None
        if line.endswith(b"\n"):
            return line
        if len(line) >= LONGEST_LINE:
            self._given_up = "it wrote an endless line on an earlier input"
            self.stop()
            raise GivenUpError(
                f"Line too long: it wrote {LONGEST_LINE >> 20} MiB with no newline in place of "
                f"{awaited}."
            )
        self.stop(grace=1.0)
        raise CandidateError(f"Early exit: it {child.fate} before {awaited}.{child.last_words}")


class _Child:
    """Each pipe has its own thread, so that a child that neither reads nor writes blocks nobody."""

    def __init__(self, arguments: Sequence[str], folder: Path | None) -> None:
        pipe = subprocess.PIPE
        self._popen = popen = subprocess.Popen(
            arguments, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder
        )
        self.requests: Queue[bytes] = Queue()
        self.lines: Queue[bytes] = Queue(maxsize=1)  # a flood waits in the pipe, not in memory
        self._errors = b""
        self._stopped = self._killed = False
        self._listener = Thread(target=self._keep_errors, args=[popen.stderr], daemon=True)
        self._listener.start()
        Thread(target=self._write, args=[popen.stdin], daemon=True).start()
        Thread(target=self._read, args=[popen.stdout], daemon=True).start()

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while request := self.requests.get():
                pipe.write(request)
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            line = b"\n"
            while line.endswith(b"\n") and not self._stopped:
                line = pipe.readline(LONGEST_LINE)
                if not self._stopped:
                    self.lines.put(line)

    def _keep_errors(self, pipe: IO[bytes]) -> None:
        with pipe:
            while line := pipe.readline(2**16):
                self._errors = (self._errors + line)[-_KEPT_ERRORS:]

    def stop(self, grace: float) -> None:
        self._stopped = True
        self.requests.put(b"")  # closes its input, which asks it to end
        with suppress(Empty):
            self.lines.get_nowait()  # frees the reader
        try:
            self._popen.wait(grace)
        except subprocess.TimeoutExpired:
            self._killed = True
            self._popen.kill()
            self._popen.wait()
        self._listener.join(0.2)

    @property
    def fate(self) -> str:
        status = self._popen.returncode
        if self._killed:
            return "closed its standard output"
        if status < 0:
            return f"was ended by signal {-status} ({signal.strsignal(-status)})"
        return f"ended with status {status}"

    @property
    def last_words(self) -> str:
        text = " ".join(self._errors.decode(errors="replace").split())
        return f" Its standard error ends: {text}" if text else ""
