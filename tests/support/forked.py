"""A quick stand-in for the worker that reads .mat files, for tests that read hundreds of them."""

import faulthandler
import json
import os
import warnings

from backproof.file_readers import matlab
from backproof.process.workers import WorkerError


def run_forked(function, arguments, timeout):
    """As `run_isolated` for `matlab.convert`, but forking saves importing SciPy each time."""
    import scipy.io  # noqa: F401

    source, sink = os.pipe()
    with warnings.catch_warnings(action="ignore"):  # about the threads of other tests
        if not (child := os.fork()):
            try:
                faulthandler.disable()
                os.write(sink, json.dumps(matlab.convert(**arguments)).encode())
            finally:
                os._exit(0)
    os.close(sink)
    with open(source) as pipe:
        reply = pipe.read()
    os.waitpid(child, 0)
    if not reply:
        raise WorkerError("It crashed or raised.")
    return json.loads(reply)
