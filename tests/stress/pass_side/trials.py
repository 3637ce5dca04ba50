"""One mutant's trial: what it truly is, and what backproof says of it."""

import gc
import json
import os
import resource
import signal
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path

from tests.stress.pass_side import checkers, truth
from tests.stress.pass_side.drivers import CORPUS, DRIVERS

ESCAPE, FALSE_ALARM = "escape", "false alarm"
_MEMORY = 6 * 2**30
# CPU-seconds, so that a busy machine gives the same counts. Each is some 50 times the usual need.
_TRUTH_SECONDS, _CHECK_SECONDS = 5, 40


def warm_up():
    """Pay once, before any fork, for the imports and caches that every trial needs."""
    for file in DRIVERS:
        truth.original_answers(file)
    for file in ("ex4/week5.py", "cs231n/modular.py"):
        checkers.quick(CORPUS / file)
    gc.freeze()


def forked(seconds, function, *arguments):
    """Call the function in a child process, which may use so many CPU-seconds."""
    reader, writer = os.pipe()
    if not (pid := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
            signal.signal(signal.SIGPROF, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_PROF, seconds)
            with open(writer, "w") as pipe:
                json.dump(function(*arguments), pipe)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        text = pipe.read()
    _, status = os.waitpid(pid, 0)
    if os.waitstatus_to_exitcode(status) == -signal.SIGPROF:
        raise TimeoutError(f"{function.__name__} took over {seconds} CPU-seconds.")
    if status:
        raise ChildProcessError(f"{function.__name__} raised or crashed.")
    return json.loads(text)


def defect(record):
    if record["class"] == truth.CHANGED and record["status"] == 0:
        return ESCAPE
    if record["class"] == truth.UNCHANGED and record["verdict"] == "fail":
        return FALSE_ALARM
    return None


def _cpu_seconds():
    return sum(os.times()[:4])


def run(mutant, full=False):
    """The real command decides if `full`, or if the quick check gives a defect or no answer."""
    started = _cpu_seconds()
    try:
        group, evidence = forked(_TRUTH_SECONDS, truth.classify, mutant)
    except TimeoutError as error:
        group, evidence = truth.CHANGED, f"hangs: {error}"
    record = {"file": mutant.file, "kind": mutant.kind, "diff": mutant.diff}
    record |= {"class": group, "evidence": evidence}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, Path(mutant.file).name)
        path.write_text(mutant.source + "\n")
        result = None
        if not full:
            with suppress(TimeoutError, ChildProcessError):
                result = forked(_CHECK_SECONDS, checkers.quick, path)
        if result is None or defect(record | result):
            result = checkers.command(path)
    return record | result | {"seconds": round(_cpu_seconds() - started, 2)}
