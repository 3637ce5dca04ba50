"""Soak the pass side: check mutants of the corpus's right files, and exit 1 on a wrong verdict.

An escape is a mutant whose numbers or shapes changed and that got status 0. A false alarm is an
unchanged one that failed. Each mutant follows from its index: `--start N --mutants 1` reruns
mutant N, and prints its source.
"""

import argparse
import json
import multiprocessing
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from textwrap import indent

from threadpoolctl import threadpool_limits

from tests.stress.pass_side import mutants, trials, truth

_VERDICTS = ("pass", "warn", "undecided", "fail", "error")


def _read(log, chosen):
    """The finished trials of these mutants. A run that was killed may have left half a line."""
    if not (log and log.exists()):
        return {}
    lines = log.read_text().split("\n")[:-1]
    log.write_text("".join(f"{line}\n" for line in lines))
    records = (record for record in map(json.loads, lines) if record["index"] in chosen)
    return {r["index"]: r for r in records if r["diff"] == chosen[r["index"]].diff}


def _results(waiting, full, jobs):
    if not waiting:
        return
    run = partial(trials.run, full=full)
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        trials.warm_up()
        if jobs == 1:
            yield from map(run, waiting)
        else:
            pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"))
            stack.callback(pool.shutdown, cancel_futures=True)
            yield from pool.map(run, waiting)


def _account(record):
    label = trials.defect(record) or "no defect"
    yield f"{label}: mutant {record['index']} of {record['file']} ({record['kind']})"
    yield indent(record["diff"], "    ")
    yield f"    {record['class']}: {record['evidence']}"
    yield f"    {record['verdict']}, status {record['status']}"
    yield from (f"      {line}" for line in record["said"])
    yield ""


def _table(rows, columns, counts):
    yield " " * 16 + "".join(f"{column:>{len(column) + 3}}" for column in columns)
    for row in rows:
        yield f"{row:16}" + "".join(f"{counts[row, c]:{len(c) + 3}}" for c in columns)
    yield ""


def _summary(records):
    for record in records:
        if trials.defect(record) or len(records) == 1:
            yield from _account(record)
    defects = trials.ESCAPE, trials.FALSE_ALARM
    by_kind = Counter((r["kind"], c) for r in records for c in (r["class"], trials.defect(r)))
    yield from _table(mutants.KINDS, (*truth.CLASSES, *defects), by_kind)
    by_class = Counter((r["class"], c) for r in records for c in (r["verdict"], "mutants"))
    yield from _table(truth.CLASSES, ("mutants", *_VERDICTS), by_class)
    found = Counter(map(trials.defect, records))
    yield f"Escapes: {found[trials.ESCAPE]}. False alarms: {found[trials.FALSE_ALARM]}."
    yield f"{len(records)} mutants in {sum(r['seconds'] for r in records):.0f} CPU-seconds"


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m tests.stress.pass_side", description=__doc__)
    parser.add_argument("--mutants", type=int, default=1400, help="how many (default 1400)")
    parser.add_argument("--start", type=int, default=0, help="the first index (default 0)")
    parser.add_argument("--jobs", type=int, default=1, help="processes (default 1)")
    parser.add_argument("--log", type=Path, help="keep each result here, and resume from it")
    parser.add_argument("--full", action="store_true", help="run the real command on each mutant")
    options = parser.parse_args(arguments)
    if min(options.mutants, options.jobs) < 1 or options.start < 0:
        parser.error("--mutants and --jobs must be 1 or more, and --start 0 or more")
    drawn = list(islice(mutants.sequence(), options.start + options.mutants))
    if len(drawn) < options.start + options.mutants:
        parser.error(f"there are only {len(drawn)} mutants: lower --start or --mutants")
    chosen = dict(enumerate(drawn[options.start :], options.start))
    done = _read(options.log, chosen)
    waiting = {index: mutant for index, mutant in chosen.items() if index not in done}
    results = _results(list(waiting.values()), options.full, options.jobs)
    for index, result in zip(waiting, results, strict=True):
        done[index] = record = {"index": index, **result}
        if options.log:
            with options.log.open("a") as log:
                print(json.dumps(record), file=log)
        outcome = trials.defect(record) or f"{record['class']}, {record['verdict']}"
        print(f"{len(done)}/{len(chosen)}  mutant {index}: {outcome}", file=sys.stderr)
    if len(chosen) == 1:
        print(chosen[options.start].source, end="\n\n")
    records = [done[index] for index in chosen]
    print(*_summary(records), sep="\n")
    return int(any(map(trials.defect, records)))


if __name__ == "__main__":
    sys.exit(main())
