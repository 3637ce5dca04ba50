"""Soak the verdict: run full checks of right implementations, and exit 1 on any fail or error.

Each check's objective, dtype, seed and implementation follow from its index.
`python -m tests.stress.soak --start N --checks 1` reruns check N and prints its report.
"""

import argparse
import json
import multiprocessing
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from tests.stress.soak import trials

VERDICTS = ("pass", "warn", "undecided", "fail", "error")
DEFECTS = ("fail", "error")


def _read(log, fault):
    """The finished checks by index. A run that was killed may have left half a line."""
    lines = log.read_text().split("\n")[:-1] if log and log.exists() else []
    if log:
        log.write_text("".join(f"{line}\n" for line in lines))
    return {r["index"]: r for r in map(json.loads, lines) if r["fault"] == fault}


def _results(indexes, fault, workers):
    run = partial(trials.run, fault=fault)
    if workers == 1:
        with threadpool_limits(1):
            yield from map(run, indexes)
        return
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        pool = ProcessPoolExecutor(workers, spawn, initializer=threadpool_limits, initargs=(1,))
        stack.callback(pool.shutdown, cancel_futures=True)
        yield from pool.map(run, indexes)


def _summary(records, fault):
    for record in sorted(records, key=lambda record: VERDICTS.index(record["verdict"])):
        if record["verdict"] != "pass":
            codes = ", ".join(record["codes"])
            yield f"{record['verdict']} ({codes}): {record['trial']}"
            rerun = f"--start {record['index']} --checks 1" + f" --fault {fault}" * bool(fault)
            yield f"    python -m tests.stress.soak {rerun}"
        if record["verdict"] in DEFECTS or len(records) == 1:
            yield record["report"]
    counts = Counter((r["verdict"], dtype) for r in records for dtype in (r["dtype"], "all"))
    yield "\n" + " " * 10 + "".join(f"{verdict:>10}" for verdict in VERDICTS)
    for dtype in (*trials.DTYPES, "all"):
        yield f"{dtype:10}" + "".join(f"{counts[verdict, dtype]:10}" for verdict in VERDICTS)
    yield f"\n{len(records)} checks in {sum(r['seconds'] for r in records):.0f} CPU-seconds"


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m tests.stress.soak", description=__doc__)
    parser.add_argument("--checks", type=int, default=1000, help="how many (default 1000)")
    parser.add_argument("--start", type=int, default=0, help="the first index (default 0)")
    parser.add_argument("--workers", type=int, default=1, help="processes (default 1)")
    parser.add_argument(
        "--log", type=Path, help="keep each result in this file, and resume from it"
    )
    parser.add_argument("--fault", type=float, default=0.0, help="plant this relative fault")
    options = parser.parse_args(arguments)
    if min(options.checks, options.workers) < 1:
        parser.error("--checks and --workers must be 1 or more")
    indexes = range(options.start, options.start + options.checks)
    done = _read(options.log, options.fault)
    for record in _results([i for i in indexes if i not in done], options.fault, options.workers):
        done[record["index"]] = record
        if options.log:
            with options.log.open("a") as log:
                print(json.dumps(record | {"fault": options.fault}), file=log)
        progress = f"{record['index'] - options.start + 1}/{options.checks}"
        print(f"{progress}  check {record['index']}: {record['verdict']}", file=sys.stderr)
    records = [done[index] for index in indexes]
    print(*_summary(records, options.fault), sep="\n")
    return int(any(record["verdict"] in DEFECTS for record in records))


if __name__ == "__main__":
    sys.exit(main())
