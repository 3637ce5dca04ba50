"""Runs cases in forked processes, under caps, and notes every outcome that is not allowed."""

import json
import os
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

from derivations.errors import InputError

MEMORY_MIB = 512  # growth of the resident size
LONGEST_MESSAGE = 2000
ALLOWED = ("result", "refused")
_BATCH = 500  # cases for one process, whose caches would otherwise count as a leak
_ADDRESS_MIB = 3072  # stops a hog before it hurts the machine
_WAITING = 60  # times the cap on CPU time, by the clock: a wait uses no CPU


@dataclass(frozen=True)
class Target:
    """`make(rng)` gives a case, and `run(case)` feeds it to the product in an empty folder."""

    make: Callable
    run: Callable
    cases: int  # of a full run
    seconds: float  # of CPU time for one case
    warm_up: Callable = lambda: None  # imports, which are no part of a case's cost


@dataclass(frozen=True)
class Finding:
    index: int
    kind: str
    detail: str


def case_of(target, seed, index):
    return target.make(Random(f"{seed}/{index}"))


def fuzz(target, seed, indices, memory_mib=MEMORY_MIB):
    """How many cases ended in each way, and the findings."""
    target.warm_up()
    counts, findings, left = Counter(), [], list(indices)
    while left:
        for kind, detail in _batch(target, seed, left[:_BATCH], memory_mib):
            counts[kind] += 1
            index = left.pop(0)
            if kind not in ALLOWED:
                findings.append(Finding(index, kind, detail))
    return counts, findings


def _batch(target, seed, indices, memory_mib):
    """The outcomes up to the first finding, after which the process cannot be trusted."""
    with tempfile.TemporaryDirectory(prefix="fuzz-") as name:
        folder = Path(name)
        sys.stdout.flush()
        if not (child := os.fork()):
            try:
                _serve(target, seed, indices, memory_mib, folder)
                os._exit(0)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        outcomes = list(map(json.loads, (folder / "outcomes").read_text().splitlines()))
        if len(outcomes) < len(indices) and (not outcomes or outcomes[-1][0] in ALLOWED):
            kind = "hang" if -status in (signal.SIGPROF, signal.SIGALRM) else "crash"
            stack = (folder / "output").read_text(errors="replace").splitlines()
            ours = [line for line in stack if "site-packages" not in line]
            outcomes.append([kind, "\n".join([f"status {status}", *ours[:6]])])
        return outcomes


def _serve(target, seed, indices, memory_mib, folder):
    import faulthandler

    output = os.open(folder / "output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(output, stream)
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    warnings.simplefilter("always")
    faulthandler.enable()
    for timer in (signal.SIGPROF, signal.SIGALRM):  # they kill, even within a long call into C
        faulthandler.register(timer, chain=True, all_threads=False)
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    address = pages * resource.getpagesize() + _ADDRESS_MIB * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (address, address))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    allowed_mib = _peak_mib() + memory_mib
    with (folder / "outcomes").open("w", buffering=1) as outcomes:
        for index in indices:
            shutil.rmtree(folder / "case", ignore_errors=True)
            (folder / "case").mkdir()
            os.chdir(folder / "case")
            case = case_of(target, seed, index)
            signal.setitimer(signal.ITIMER_PROF, target.seconds)
            signal.setitimer(signal.ITIMER_REAL, _WAITING * target.seconds)
            kind, detail = _outcome(target, case)
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.setitimer(signal.ITIMER_REAL, 0)
            sys.stdout.flush()
            if _peak_mib() > allowed_mib:
                kind, detail = "memory", f"{_peak_mib():.0f} MiB"
            elif kind in ALLOWED and (stray := (folder / "output").read_text(errors="replace")):
                kind, detail = "output", stray[:400]
            print(json.dumps([kind, detail]), file=outcomes)
            if kind not in ALLOWED:
                return


def _outcome(target, case):
    try:
        target.run(case)
    except InputError as error:
        if isinstance(error.__context__, MemoryError) and "memory" in str(error):
            return "memory", str(error.__context__)  # only the cap on addresses stopped it
        if len(str(error)) > LONGEST_MESSAGE:
            return "message", f"{len(str(error))} characters: {str(error)[:200]}"
        return "refused", ""
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [frame for frame in frames if "site-packages" not in frame.filename][-3:]
        places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in ours)
        kind = "memory" if isinstance(error, MemoryError) else "exception"
        return kind, f"{places}: {type(error).__name__}: {str(error)[:200]}"
    return "result", ""


def _peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
