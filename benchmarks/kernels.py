"""Loss and gradient against NumPy, PyTorch and JAX: `python benchmarks/kernels.py`."""

import argparse
import statistics
import time
import tracemalloc
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from kernel_peers import Problem, peers
from scipy.stats import binom

from numeric.cores import thread_count
from numeric.kernels import loss_and_grad
from numeric.objective import Objective

SIZES = (
    ((3, 5, 3), 5),
    ((64, 32, 10), 1797),
    ((16, 16, 16, 16, 16, 4), 4096),
    ((400, 25, 10), 5000),
    ((784, 256, 128, 10), 4096),
)
VARIANTS = {
    "float64": (np.float64, False),
    "float32": (np.float32, False),
    "relu-softmax": (np.float64, True),
}
# How many times faster than the fastest peer the kernels are meant to be.
TARGETS = {
    ("float64", "64-32-10"): 2.2,
    ("float64", "16-16-16-16-16-4"): 2.2,
    ("float64", "400-25-10"): 1.6,
}
CONFIDENCE = 0.95
FEWEST_ROUNDS = 6  # with fewer, even the range of the ratios is no 95% interval
HEATS = 3  # rounds that choose the fastest peer, and that the ratio does not use
# BLAS and OpenMP threads spin for a while after a call, on the cores the next contestant needs.
SETTLE_SECONDS = 0.2
BURST_SECONDS = 0.1


def make_problem(widths: tuple[int, ...], m: int, dtype: Any, softmax: bool) -> Problem:
    rng = np.random.default_rng(0)
    thetas = [(rng.normal(size=(b, a + 1)) / a**0.5).astype(dtype) for a, b in pairwise(widths)]
    X = rng.normal(size=(m, widths[0])).astype(dtype)
    Y = np.eye(widths[-1], dtype=dtype)[rng.integers(widths[-1], size=m)]
    return Problem(thetas, X, Y, 1.0, softmax)


def ours(problem: Problem) -> Callable[[], Any]:
    objective = Objective(hidden="relu", output="softmax") if problem.softmax else None
    return lambda: loss_and_grad(problem.thetas, problem.X, problem.Y, problem.lam, objective)


def require_equal(name: str, result: Any, expected: Any) -> None:
    """Agreement to half the digits, which shows that the contestants compute the same thing."""
    tolerance = np.finfo(expected[1][0].dtype).eps ** 0.5
    for got, right in zip([result[0], *result[1]], [expected[0], *expected[1]], strict=True):
        if not np.abs(np.asarray(got) - right).max() <= tolerance * np.abs(right).max():
            raise SystemExit(f"{name} disagrees with the kernels.")


def race(contestants: dict[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """Median seconds a call, over all bursts."""
    return {name: statistics.median(times) for name, times in bursts(contestants, rounds).items()}


def bursts(contestants: dict[str, Callable[[], Any]], rounds: int) -> dict[str, list[float]]:
    """Each burst's median seconds a call. The order of turns is reversed in every other round,
    so that a drift in the machine's speed favours no one. A burst's first call is not timed."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for turn in range(rounds):
        for name, call in list(contestants.items())[:: -1 if turn % 2 else 1]:
            time.sleep(SETTLE_SECONDS)
            call()
            burst: list[float] = []
            end = time.perf_counter() + BURST_SECONDS
            while len(burst) < 3 or time.perf_counter() < end:
                start = time.perf_counter()
                call()
                burst.append(time.perf_counter() - start)
            times[name].append(statistics.median(burst))
    return times


class Ratio(NamedTuple):
    """The median of paired ratios, and a confidence interval for it."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, slow: list[float], fast: list[float]) -> "Ratio":
        """The sign test's interval, which assumes no distribution and shrugs off a stall."""
        ratios = sorted(a / b for a, b in zip(slow, fast, strict=True))
        rank = int(binom.ppf((1 - CONFIDENCE) / 2, len(ratios), 0.5))
        return cls(statistics.median(ratios), ratios[rank - 1], ratios[-rank])

    def verdict(self, target: float) -> str:
        if self.low >= target:
            return "met"
        return "missed" if self.high < target else "undecided"


def product_flops(widths: tuple[int, ...], m: int) -> int:
    """Three products a layer, but no derivative by the data."""
    return 2 * m * (3 * sum(a * b for a, b in pairwise(widths)) - widths[0] * widths[1])


def gemm_rate(dtype: Any, rounds: int) -> float:
    square = np.ones((1536, 1536), dtype)
    return 2 * len(square) ** 3 / race({"gemm": lambda: square @ square}, rounds)["gemm"]


def label(widths: tuple[int, ...]) -> str:
    return "-".join(map(str, widths))


def print_speeds(variant: str, sizes: list[str] | None, rounds: int, torch_compile: bool) -> None:
    dtype, softmax = VARIANTS[variant]
    peak = gemm_rate(dtype, HEATS)
    print(f"\n{variant}: large gemm reaches {peak / 1e9:.0f} GFLOP/s; times in ms\n")
    print("| Sizes | m | backproof | Peers | Share of gemm | Ratio | 95% interval | Target |")
    print("|---|---|---|---|---|---|---|---|")
    for widths, m in SIZES:
        if sizes and label(widths) not in sizes:
            continue
        problem = make_problem(widths, m, dtype, softmax)
        kernels, others = ours(problem), peers(problem, torch_compile=torch_compile)
        for name, call in others.items():
            require_equal(name, call(), kernels())
        # A peer's best burst, lest one stall hand the comparison to a slower peer.
        seconds = {name: min(times) for name, times in bursts(others, HEATS).items()}
        fastest = min(seconds, key=seconds.__getitem__)
        paired = bursts({"backproof": kernels, fastest: others[fastest]}, rounds)
        ratio = Ratio.of(paired[fastest], paired["backproof"])
        own, seconds[fastest] = map(statistics.median, paired.values())
        listed = ", ".join(f"{name} {1e3 * value:.3g}" for name, value in seconds.items())
        target = TARGETS.get((variant, label(widths)))
        print(
            f"| {label(widths)} | {m} | {1e3 * own:.3g} | {listed} "
            f"| {product_flops(widths, m) / own / peak:.0%} | {ratio.median:.2f}x {fastest} "
            f"| {ratio.low:.2f} to {ratio.high:.2f} "
            f"| {f'{target}: {ratio.verdict(target)}' if target else ''} |",
            flush=True,
        )


def print_scaling(rounds: int) -> None:
    print("\n| Hidden layers of 32 | m | ms | Peak working memory, kB |\n|---|---|---|---|")
    for depth, m in ((3, 10_000), (3, 100_000), (30, 10_000)):
        call = ours(make_problem((32,) * (depth + 2), m, np.float64, softmax=False))
        seconds = race({"backproof": call}, rounds)["backproof"]
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"| {depth} | {m} | {1e3 * seconds:.3g} | {peak / 1e3:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[*VARIANTS, "scaling"], help="print one table")
    rows = [label(widths) for widths, _ in SIZES]
    parser.add_argument("--sizes", nargs="+", choices=rows, help="print only these rows")
    parser.add_argument("--rounds", type=int, default=21, help="pairs of bursts for each ratio")
    parser.add_argument("--no-torch-compile", action="store_true", help="skip its long warm-up")
    arguments = parser.parse_args()
    if arguments.rounds < FEWEST_ROUNDS:
        parser.error(f"an interval needs --rounds {FEWEST_ROUNDS} or more")
    print(f"{thread_count()} threads")
    for variant in VARIANTS:
        if arguments.only in (None, variant):
            print_speeds(variant, arguments.sizes, arguments.rounds, not arguments.no_torch_compile)
    if arguments.only in (None, "scaling"):
        print_scaling(arguments.rounds)


if __name__ == "__main__":
    main()
