"""Time the enumeration of signs beside chunked NumPy matrix products.

python benchmarks/rademacher.py [--points 24] [--functions 64] [--rounds 5]
"""

import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np

from numeric.cores import thread_count
from numeric.rademacher import enclose_complexity
from numeric.rademacher.inputs import Array


def chunked_numpy(functions: Array, chunk_bits: int = 12) -> float:
    """The peer at its best: chunks that fit the cache, and one product for both s and -s."""
    count, n = functions.shape
    low = min(chunk_bits, n - 1)
    signs, sums = np.ones((n, 2**low)), np.empty((count, 2**low))
    signs[:low] = 1 - 2 * (np.arange(2**low) >> np.arange(low)[:, None] & 1)
    total = 0.0
    for chunk in range(2 ** (n - 1 - low)):
        signs[low:] = 1 - 2 * (chunk >> np.arange(n - low)[:, None] & 1)
        np.matmul(functions, signs, out=sums)
        total += sums.max(axis=0).sum() - sums.min(axis=0).sum()
    return float(total / 2**n / n)


def plain_numpy(functions: Array, chunk_bits: int = 14) -> float:
    """The peer as it is usually written: each chunk of signs is built, multiplied and reduced."""
    n = functions.shape[1]
    size, total = 2 ** min(chunk_bits, n), 0.0
    for start in range(0, 2**n, size):
        signs = 1.0 - 2 * (np.arange(start, start + size)[:, None] >> np.arange(n) & 1)
        total += (signs @ functions.T).max(axis=1).sum()
    return float(total / 2**n / n)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("--points", 24), ("--functions", 64), ("--rounds", 5)):
        parser.add_argument(flag, type=int, default=default)
    options = parser.parse_args()
    functions = np.random.default_rng(0).normal(size=(options.functions, options.points))
    enclosure = enclose_complexity(functions)  # also the warm-up
    runners: dict[str, Callable[[Array], float]] = {
        "backproof": lambda values: enclose_complexity(values).low,
        "NumPy, plain": plain_numpy,
        "NumPy, tuned": chunked_numpy,
    }
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(options.rounds):
        for name, run in runners.items():
            time.sleep(0.2)  # BLAS threads spin for a while after their last product
            start = time.perf_counter()
            value = run(functions)
            times[name].append(time.perf_counter() - start)
            if enclosure.distance(value) > 0:
                raise SystemExit(f"{name} gave {value}, outside {enclosure}.")
    print(f"{options.functions} functions, n = {options.points}, {thread_count()} threads")
    print(f"Width of the enclosure: {enclosure.high - enclosure.low:.1e}")
    ours = statistics.median(times["backproof"])
    for name, seconds in times.items():
        median = statistics.median(seconds)
        print(f"{name:14}{median * 1e3:9.1f} ms{median / ours:7.1f}x")


if __name__ == "__main__":
    main()
