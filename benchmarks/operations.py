"""`check_op` and `compare_op` beside their peers: `python -m benchmarks.operations`."""

import argparse
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional as F

import backproof as bp
from tests.support import kernels


def seconds(action: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def with_gradients(f: Callable[..., Any], inputs: Any) -> list[Any]:
    """The outputs, and the gradients for fixed random upstream gradients."""
    inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    outputs = f(*inputs)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    draws = torch.Generator().manual_seed(1)
    torch.autograd.backward(
        outputs, [torch.randn(y.shape, generator=draws).to(y.dtype) for y in outputs]
    )
    return [*outputs, *(x.grad for x in inputs)]


def by_assert_close(name: str, fault: str | None, dtype: Any) -> bool:
    """Whether it objects, given the example and PyTorch's own version in the same type."""
    kernel = kernels.KERNELS[name]
    got = with_gradients(kernels.as_function(kernel.run, fault), kernel.example(dtype))
    right = with_gradients(kernel.reference, kernel.example(dtype))
    try:
        for a, b in zip(got, right, strict=True):
            if a is not None:
                torch.testing.assert_close(a, b)
    except AssertionError:
        return True
    return False


def by_gradcheck(name: str, fault: str | None) -> bool:
    kernel = kernels.KERNELS[name]
    inputs = kernel.example(torch.float64)
    for x in inputs[: 1 if name == "rope" else None]:
        x.requires_grad_(x.is_floating_point())
    f = kernels.as_function(kernel.run, fault)
    return not torch.autograd.gradcheck(f, inputs, raise_exception=False)


def faults() -> None:
    twins = [(name, None) for name in kernels.KERNELS]
    print(f"{len(kernels.FAULTS)} faults and {len(twins)} right twins")

    def line(tool: str, objects: Callable[[str, Any], bool]) -> None:
        caught, alarms = (
            sum(objects(*case) for case in cases) for cases in (kernels.FAULTS, twins)
        )
        print(f"{tool:28}{caught} caught, {alarms} false alarms", flush=True)

    line("gradcheck, float64", by_gradcheck)
    for dtype in (torch.float32, torch.bfloat16):
        names: Counter[str] = Counter()
        times: dict[bool, list[float]] = {True: [], False: []}

        def by_check_op(
            name: str, fault: str | None, dtype: Any = dtype, names: Any = names, times: Any = times
        ) -> bool:
            started = time.perf_counter()
            report = kernels.checked(name, fault, dtype)
            times[bool(fault)].append(time.perf_counter() - started)
            names[kernels.naming(name, fault, report) if fault else ""] += 1
            if fault and (
                report.verdict != "fail" or kernels.naming(name, fault, report) == "wrong"
            ):
                print(f"  {name}, {fault}: {report!r}")
            return report.verdict == "fail"

        line(
            f"assert_close, {dtype}".replace("torch.", ""),
            lambda *case, dtype=dtype: by_assert_close(*case, dtype),
        )
        line(f"check_op, {dtype}".replace("torch.", ""), by_check_op)
        right, wrong = (statistics.median(times[faulty]) for faulty in (False, True))
        print(f"  named {names['right']}, misnamed {names['wrong']}")
        print(
            f"  median {right:.1f} s right, {wrong:.1f} s faulty; at most {max(times[True]):.1f} s"
        )


def real_sizes() -> None:
    def f(x: Any, w: Any) -> Any:
        return F.rms_norm(x, w.shape, w, 1e-6)

    def both(x: Any, w: Any, g: Any) -> Any:
        x, w = x.detach().requires_grad_(), w.detach().requires_grad_()
        return (y := f(x, w)), torch.autograd.grad(y, (x, w), g)

    layer = bp.layer("rms_norm", eps=1e-6)
    runs = [(2048, torch.float32, layer), (2048, torch.float32, f), (2048, torch.bfloat16, layer)]
    for rows, dtype, against in (*runs, (20480, torch.float32, layer)):
        x, w, g = (torch.randn(shape).to(dtype) for shape in ((rows, 1024), (1024,), (rows, 1024)))
        y, grads = both(x, w, g)
        wide = [t.double() for t in (x, w, g)]

        def compare(given: Any = (y, against, (x, w)), g: Any = g, grads: Any = grads) -> Any:
            return bp.compare_op(*given, upstream=g, grads=grads)

        tracemalloc.start()
        report = compare()
        peak = tracemalloc.get_traced_memory()[1] / 2**30
        tracemalloc.stop()
        peer, own = seconds(lambda wide=wide: both(*wide), 7), seconds(compare, 3)
        kind = "traced" if against is f else "built-in"
        print(
            f"RMSNorm {rows} x 1024, {dtype}, {kind}: {report.verdict}, {own:.2f} s, "
            f"{own / peer:.1f} times PyTorch's float64 ({peer:.3f} s), peak {peak:.2f} GiB"
        )


def first_call() -> None:
    setup = (
        "import time, torch; t = time.perf_counter(); import backproof as bp; x = torch.randn(3, 4)"
    )
    check = "bp.check_op(torch.nn.LayerNorm(4), (x,), against='layer_norm')"
    report = "print(f'The first check of a process, with imports: {time.perf_counter() - t:.1f} s')"
    subprocess.run([sys.executable, "-c", f"{setup}; {check}; {report}"], check=True)


def main() -> None:
    parts = {"faults": faults, "sizes": real_sizes, "first": first_call}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name, part in parts.items():
        if only in (None, name):
            part()


if __name__ == "__main__":
    main()
