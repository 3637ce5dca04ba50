"""Soak `check_op` with right code, and exit 1 if any of it gets `fail` or `error`.

Each check follows from its index: `--start N --checks 1` reruns check N and prints its report.
"""

import argparse
import multiprocessing
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from threadpoolctl import threadpool_limits

import backproof as bp

VERDICTS = ("pass", "warn", "undecided", "fail", "error")


def run(index):
    import jax
    import torch

    from tests.stress.operations.layers import trial

    torch.set_num_threads(1)
    name, options, library, dtype, f, inputs = trial(index)
    with threadpool_limits(1):
        report = bp.check_op(f, inputs, against=bp.layer(name, **options), seed=index)
    jax.clear_caches()
    codes = [finding.code for finding in report.findings]
    return index, name, library, dtype, report.verdict, codes, str(report)


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m tests.stress.operations", description=__doc__)
    parser.add_argument("--checks", type=int, default=1020, help="how many (default 1020)")
    parser.add_argument("--start", type=int, default=0, help="the first index (default 0)")
    parser.add_argument("--jobs", type=int, default=1, help="processes (default 1)")
    options = parser.parse_args(arguments)
    indices, counts, warnings = (
        range(options.start, options.start + options.checks),
        Counter(),
        Counter(),
    )
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        from tests.stress.operations.__main__ import (
            run as job,
        )  # by a name that a worker can import

        results = pool.map(job, indices) if options.jobs > 1 else map(run, indices)
        for index, name, library, dtype, verdict, codes, text in results:
            counts[library, dtype, verdict] += 1
            warnings.update(codes)
            print(index, name, library, dtype, verdict, *codes, file=sys.stderr, flush=True)
            if verdict not in ("pass", "warn") or options.checks == 1:
                print(f"Check {index}, {library}, {dtype}: {text}\n", flush=True)
    print(" " * 16, *(f"{verdict:>9}" for verdict in VERDICTS))
    for library, dtype in sorted({key[:2] for key in counts}):
        print(f"{library:6}{dtype:10}", *(f"{counts[library, dtype, v]:9}" for v in VERDICTS))
    print("Findings:", dict(warnings))
    return int(any(verdict in ("fail", "error") for *_, verdict in counts))


if __name__ == "__main__":
    sys.exit(main())
