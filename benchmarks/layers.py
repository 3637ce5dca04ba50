"""Forward plus backward of the built-in layers, against PyTorch and JAX.

python benchmarks/layers.py [--only NAME ...], where a name is a layer, "large" or "tiny"
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch
from layer_peers import JAX, TORCH

import backproof as bp
from derivations.graph.layers import LAYERS
from derivations.graph.options import Tensor
from numeric.cores import thread_count

ROWS, COLUMNS, HEADS = (2048, 768), (768,), (1, 8, 256, 64)
LARGE = {
    "layer_norm": [ROWS, COLUMNS, COLUMNS],
    "rms_norm": [ROWS, COLUMNS],
    "softmax": [ROWS],
    "cross_entropy": [ROWS, ROWS[:1]],
    "swiglu": [ROWS, ROWS],
    "attention": [HEADS] * 3,
    "conv2d": [(32, 16, 28, 28), (32, 16, 3, 3), (32,)],
}
# Long enough for the last contestant's threads to stop spinning; tiny inputs start none.
SETTLE_SECONDS = {"large": 0.1, "tiny": 0.01}
BURST_SECONDS = {"large": 0.1, "tiny": 0.02}


def contestants(name: str, size: str) -> dict[str, Callable[[], Any]]:
    """Each gives the outputs and then the gradients, from inputs in its own kind of array."""
    usual = LAYERS[name].usual_arguments(0)
    tensors = [x for x in usual.values() if isinstance(x, Tensor)]
    options = {key: x for key, x in usual.items() if not isinstance(x, Tensor)}
    shapes = LARGE[name] if size == "large" else [x.shape for x in tensors]
    rng = np.random.default_rng(0)
    inputs = [
        rng.standard_normal(shape, np.float32) if x.real else rng.integers(8, size=shape)
        for x, shape in zip(tensors, shapes, strict=True)
    ]
    layer = bp.layer(name, **options)
    upstream = jax.tree.map(
        lambda y: rng.standard_normal(y.shape, np.float32), layer.forward(*inputs)
    )

    def ours() -> Any:
        return layer.forward(*inputs), layer.backward(upstream, *inputs)

    leaves = [torch.tensor(x, requires_grad=x.dtype.kind == "f") for x in inputs]
    varied, weights = [x for x in leaves if x.requires_grad], jax.tree.map(torch.tensor, upstream)
    in_torch = TORCH[name]

    def eager() -> Any:
        y = in_torch(*leaves)
        return y, torch.autograd.grad(y, varied, weights)

    @jax.jit
    def both(upstream: Any, *arrays: Any) -> Any:
        y, pull = jax.vjp(JAX[name], *arrays)
        return y, [g for g, x in zip(pull(upstream), tensors, strict=True) if x.real]

    on_device = jax.device_put((upstream, *inputs))

    def jitted() -> Any:
        results = both(*on_device)
        results[1][-1].block_until_ready()  # all results of one call are ready together
        return results

    return {"backproof": ours, "PyTorch": eager, "JAX": jitted}


def require_equal(name: str, results: Any, expected: Any) -> None:
    """Agreement to half the digits, which shows that the contestants compute the same thing."""
    for got, right in zip(jax.tree.leaves(results), jax.tree.leaves(expected), strict=True):
        got = got.detach() if torch.is_tensor(got) else got
        if not np.abs(np.asarray(got) - right).max() <= 2.0**-12 * np.abs(right).max():
            raise SystemExit(f"{name} disagrees with the kernels.")


def burst(call: Callable[[], Any], size: str) -> float:
    """The median time of a call. The first is not timed."""
    time.sleep(SETTLE_SECONDS[size])
    call()
    seconds: list[float] = []
    end = time.perf_counter() + BURST_SECONDS[size]
    while len(seconds) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def print_table(size: str, names: list[str], rounds: int) -> None:
    """The spread is that of the rounds' own ratios, between their quartiles."""
    unit, scale = ("ms", 1e3) if size == "large" else ("us", 1e6)
    print(f"\n| {size}, {unit} | backproof | PyTorch | JAX | Ratio to the fastest | Spread |")
    print("|---|---|---|---|---|---|")
    for name in names:
        calls = contestants(name, size)
        for peer, call in calls.items():
            require_equal(f"{peer}'s {name}", call(), calls["backproof"]())
        bursts = np.array([[burst(call, size) for call in calls.values()] for _ in range(rounds)])
        medians = np.median(bursts, axis=0)
        ratios = bursts[:, 1 + medians[1:].argmin()] / bursts[:, 0]
        low, ratio, high = np.quantile(ratios, [0.25, 0.5, 0.75])
        times = " | ".join(f"{scale * seconds:.3g}" for seconds in medians)
        print(f"| {name} | {times} | {ratio:.2f} | {low:.2f} to {high:.2f} |", flush=True)


def main() -> None:
    tables = {"large": list(LARGE), "tiny": list(LAYERS)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[], choices=[*tables, *LAYERS], metavar="NAME")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    sizes = [size for size in tables if size in arguments.only] or list(tables)
    chosen = [name for name in arguments.only if name in LAYERS] or list(LAYERS)
    print(f"{thread_count()} threads, float32")
    for size in sizes:
        if names := [name for name in tables[size] if name in chosen]:
            print_table(size, names, arguments.rounds)


if __name__ == "__main__":
    main()
