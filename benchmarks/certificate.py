"""Time `train --certifiable` and `certify` as whole commands, beside scikit-learn's MLP.

python benchmarks/certificate.py FOLDER [--sizes 15000,30000,60000]

FOLDER holds Fashion-MNIST's four gzipped IDX files. The peer trains a network of the same widths
by Adam for a fixed number of epochs, and its weights are certified too. Needs Linux or macOS.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

FOOTWEAR = "5,7,9"
BACKPROOF = (sys.executable, "-m", "backproof")

# Children inherit their parent's peak memory, so even the data are prepared in a child.
PREPARE = """
import sys, numpy as np
from backproof.file_readers.data import read_data
source, out, n = sys.argv[1:]
data = read_data(source)
assert int(n) <= len(data.X), f"{source} has only {len(data.X)} images"
np.savez(out, X=data.X[: int(n)], y=data.y[: int(n)])
print("{}")
"""
PEER = """
import sys, warnings, numpy as np
from sklearn.neural_network import MLPClassifier
source, out, positive = sys.argv[1:]
data = np.load(source)
H, y = data["X"] / np.float32(127.5) - 1, np.isin(data["y"], list(map(int, positive.split(","))))
warnings.simplefilter("ignore")
mlp = MLPClassifier([16], "tanh", max_iter=20, n_iter_no_change=20, random_state=0).fit(H, y)
(W, V), (b, c) = mlp.coefs_, mlp.intercepts_
first = np.column_stack([b - W.sum(axis=0), W.T / 127.5])
np.savez(out, Theta1=first, Theta2=np.column_stack([c, V.T]), hidden="tanh")
print("{}")
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    answer: dict


def run(*command: object) -> Run:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdout=out, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, status
        out.seek(0), errors.seek(0)
        if status:
            raise SystemExit(errors.read())
        unit = 1 if sys.platform == "darwin" else 1024
        return Run(seconds, usage.ru_maxrss * unit / 1e6, json.load(out))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", default="15000,30000,60000")
    options = parser.parse_args()
    sizes = sorted(map(int, options.sizes.split(",")))
    images, test = (options.folder / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))

    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "data.npz"), Path(folder, "model.npz")
        shared = ("--input-range", 0, 255, "--json")

        def ours(*task: str) -> Run:
            return run(*BACKPROOF, "train", data, "--out", model, "--certifiable", *task, *shared)

        def peer() -> Run:
            return run(sys.executable, "-c", PEER, data, model, FOOTWEAR)

        def row(name: str, n: int, training: Run, *task: str) -> tuple[float, float]:
            checking = run(*BACKPROOF, "certify", model, data, "--test", test, *task, *shared)
            costs = (f"{r.seconds:7.1f} s{r.megabytes:5.0f} MB" for r in (training, checking))
            bound, error = checking.answer["bound"], checking.answer["test_error"]
            print(f"{name:22}{n:6}{''.join(costs)}{bound:8.4f}{error:8.2%}", flush=True)
            return training.seconds, checking.seconds

        binary = ("--positive", FOOTWEAR)
        run(sys.executable, "-c", PREPARE, images, data, 200)
        ours(), ours(*binary)  # compiles the kernels, if the cache lacks them
        print(f"{'':22}{'n':>6}{'train':>17}{'certify':>17}{'bound':>8}{'test':>8}")
        times = []
        for n in sizes:
            run(sys.executable, "-c", PREPARE, images, data, n)
            mine = row("footwear", n, ours(*binary), *binary)
            times.append((*mine, row("footwear, scikit-learn", n, peer(), *binary)[0]))
        row("ten classes", sizes[-1], ours())

    train, certify, other = (last / first for first, last in zip(times[0], times[-1], strict=True))
    print(
        f"\nWith {sizes[-1] / sizes[0]:.1f} times the points, train takes {train:.1f} times as "
        f"long, certify {certify:.1f},\nand scikit-learn {other:.1f}. At n = {sizes[-1]}, train "
        f"takes {times[-1][0] / times[-1][2]:.1f} times as long as scikit-learn's 20 epochs."
    )


if __name__ == "__main__":
    main()
