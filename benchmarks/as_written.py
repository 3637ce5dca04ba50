"""Time and memory of checks on code as people write it: `python -m benchmarks.as_written`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CHECK = (sys.executable, "-c", "from backproof.cli import main; main()", "check", "--json")
TARGET_SECONDS = 10
TARGET_EXTRA_GB = 1
FIRST_STEPS = 3
_SAMPLING_SECONDS = 0.02

PEER = """
import numpy as np
from tests.stress.lines.programs import PROGRAMS
from tests.stress.lines.running import central_differences, driven_layers

(file,) = (program for program in PROGRAMS if program.file == "layers.py")
agreeing = 0
for layer in driven_layers(file, file.source):
    right = central_differences(layer.objective, layer.values)
    agreeing += all(map(np.allclose, layer.backward()[0], right))
print(agreeing, "agree")
"""

SCRIPT = """
import numpy as np

rng = np.random.default_rng(0)
X = rng.random((60000, 784))
labels = rng.integers(0, 10, 60000)

W1 = rng.normal(0, 784**-0.5, (784, 100))
b1 = np.zeros(100)
W2 = rng.normal(0, 100**-0.5, (100, 10))
b2 = np.zeros(10)
rate, batch_size = 0.1, 64

for epoch in range(30):
    order = rng.permutation(len(X))
    for start in range(0, len(X), batch_size):
        rows = order[start : start + batch_size]
        x, y, n = X[rows], labels[rows], len(rows)
        h = np.maximum(0, x @ W1 + b1)
        scores = h @ W2 + b2
        p = np.exp(scores - scores.max(axis=1, keepdims=True))
        p /= p.sum(axis=1, keepdims=True)
        loss = -np.log(p[range(n), y]).mean()

        d = p.copy()
        d[range(n), y] -= 1
        d /= n
        dh = (d @ W2.T) * (h > 0)
        W2 -= rate * h.T @ d
        b2 -= rate * d.sum(axis=0)
        W1 -= rate * x.T @ dh
        b1 -= rate * dh.sum(axis=0)
    print(epoch, loss)
"""
_END_OF_EPOCH = "    print(epoch, loss)"
STOPPED = SCRIPT.replace(
    _END_OF_EPOCH, f"        if start == {FIRST_STEPS - 1} * batch_size: raise SystemExit"
)


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gb: float
    output: str


def _tree_bytes(pid: int) -> int:
    """The memory of a process and its descendants. Pages that they share are counted once."""
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        tasks = list(Path(f"/proc/{pid}/task").iterdir())
        children = [child for task in tasks for child in (task / "children").read_text().split()]
    except OSError:  # it has just ended
        return 0
    own = sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))
    return own + sum(_tree_bytes(int(child)) for child in children)


def measured(*command: str | Path) -> Run:
    """The peak is that of all its processes together, sampled, or of the largest one if more."""
    # backproof's workers use one thread, so the peers do too.
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen(command, stdout=output, cwd=ROOT, env=environment)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, _tree_bytes(process.pid))
            time.sleep(_SAMPLING_SECONDS)
        seconds = time.perf_counter() - started
        _, status, usage = ended
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        return Run(seconds, max(peak, usage.ru_maxrss * 1024) / 1e9, output.read().strip())


def verdicts(run: Run) -> str:
    """Printed beside each time, since a check that refuses its input is fast."""
    try:
        results = json.loads(run.output)["results"]
    except (ValueError, KeyError):
        return "NO RESULTS"
    counts = Counter(result["verdict"] for result in results)
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.items()) or "NO RESULTS"


def layers() -> None:
    own = measured(*CHECK, "tests/written/layers.py")
    peer = measured(sys.executable, "-c", PEER)
    print(f"Ten layer classes (target: about {TARGET_SECONDS} s)")
    print(f"  backproof check        {own.seconds:5.1f} s   {verdicts(own)}")
    print(f"  central differences    {peer.seconds:5.1f} s   {peer.output}", flush=True)


def script() -> None:
    with tempfile.TemporaryDirectory() as folder:
        whole, stopped = Path(folder, "train.py"), Path(folder, "stopped.py")
        whole.write_text(SCRIPT)
        stopped.write_text(STOPPED)
        own, alone = measured(*CHECK, "--run", whole), measured(sys.executable, stopped)
    print(f"A 784-100-10 script with 60,000 samples (target: about {TARGET_SECONDS} s)")
    print(f"  backproof check --run  {own.seconds:5.1f} s   {own.peak_gb:.2f} GB   {verdicts(own)}")
    print(f"  its first {FIRST_STEPS} steps      {alone.seconds:5.1f} s   {alone.peak_gb:.2f} GB")
    extra = own.peak_gb - alone.peak_gb
    print(f"  beyond the script's own memory: {extra:.2f} GB (target: under {TARGET_EXTRA_GB} GB)")


def main() -> None:
    parts = {"layers": layers, "script": script}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name, part in parts.items():
        if only in (None, name):
            part()


if __name__ == "__main__":
    main()
