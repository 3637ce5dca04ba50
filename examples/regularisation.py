"""Draw the test error, the layer norms q_k and the certified bound as lambda varies.

python examples/regularisation.py picture.png

The task is to tell 0, 4 and 6 from the rest of scikit-learn's digits.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import backproof as bp

LAMBDAS = (0.1, 1, 3, 10, 30, 100, 300, 1000)


def certificates(lambdas):
    """One for each lambda, and last one for the network that is trained to be certifiable."""
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "digits.npz"), Path(folder, "model.npz")
        np.savez(data, X=X, y=y)
        train = [sys.executable, "-m", "backproof", "train", data, "--out", model]
        # A pixel counts the dark cells of a 4 x 4 block, so its range is known in advance.
        train += ["--positive", "0,4,6", "--input-range", "0", "16"]
        train += ["--hidden", "tanh", "--layers", "4"]
        for flags in (*(["--lam", str(lam)] for lam in lambdas), ["--certifiable"]):
            done = subprocess.run([*train, *flags], capture_output=True, text=True)
            if done.returncode:
                sys.exit(done.stderr)
            result = bp.certify(model, X, y, test=(X_test, y_test))
            q_0, q_1 = result.norms
            print(
                f"{' '.join(flags):14} test error {result.test_error:.3f}   "
                f"q_0 {q_0:6.2f}   q_1 {q_1:6.2f}   bound {result.bound:.3f}"
            )
            yield result


def draw(path, lambdas, penalised, certifiable):
    figure = Figure(figsize=(8, 3.4), dpi=100, layout="constrained")
    figure.suptitle(f"Digits 0, 4 and 6 against the rest: 4 tanh units, n = {certifiable.n:,}")
    errors, norms = figure.subplots(1, 2, sharex=True)
    curves = (
        (errors, "bound, 95% confidence", lambda result: result.bound),
        (errors, "test error", lambda result: result.test_error),
        (norms, "$q_0$, hidden layer", lambda result: result.norms[0]),
        (norms, "$q_1$, output layer", lambda result: result.norms[1]),
    )
    for k, (axes, name, read) in enumerate(curves):
        axes.plot(lambdas, list(map(read, penalised)), "o-", color=f"C{k}", label=name)
        axes.axhline(read(certifiable), color=f"C{k}", linestyle=":")
    errors.set(xscale="log", ylabel="error rate", ylim=(-0.02, 1.04))
    norms.set(ylabel="largest $\\ell_1$ norm of a row", ylim=(0, None))
    for axes, place in ((errors, (0.02, 0.14)), (norms, "upper right")):
        axes.plot([], [], ":", color="grey", label="with --certifiable")
        axes.set_xlabel("$\\lambda$")
        axes.legend(loc=place, fontsize="small")
    figure.savefig(path)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    *penalised, certifiable = certificates(LAMBDAS)
    draw(sys.argv[1], LAMBDAS, penalised, certifiable)
