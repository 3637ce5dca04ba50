"""One check of the soak: everything about it follows from its index."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import backproof as bp
from numeric.generated.catalogue import ACTIVATIONS, REDUCTIONS
from tests.stress.soak import formulas, numpy_networks

DTYPES = ("float64", "float32", "float16", "bfloat16")
LIBRARIES = {"NumPy": 70, "PyTorch": 26, "JAX": 4}  # in percent: JAX compiles every shape
_UNITS = (*ACTIVATIONS, *ACTIVATIONS, *formulas.TEXTBOOK_UNITS)  # user expressions are rarer
_DISTANCES = ("squared", "absolute") * 3 + (formulas.HUBER, formulas.SQUARES, formulas.LOG_COSH)


@dataclass(frozen=True)
class Trial:
    objective: bp.Objective
    dtype: str
    seed: int
    implementation: str  # in words
    build: Callable

    def __str__(self):
        return f"{self.implementation}; {self.dtype}; {self.objective}"


def draw(index):
    rng = random.Random(index)
    if rng.random() < 0.45:
        output, loss = rng.choice(("sigmoid", "softmax")), "cross-entropy"
    else:
        output = rng.choice(("identity", "sigmoid", "softmax", *rng.choices(_UNITS, k=3)))
        loss = rng.choice(_DISTANCES)
    objective = bp.Objective(
        rng.choice(_UNITS),
        output,
        loss,
        rng.choice(list(REDUCTIONS)),
        rng.choice(list(formulas.PENALTIES)),
        rng.random() < 0.3,
    )
    dtype, seed = rng.choice(DTYPES), rng.randrange(2**31)
    mixed = dtype.endswith("16") and rng.random() < 0.5
    (library,) = rng.choices(list(LIBRARIES), list(LIBRARIES.values()))
    if library != "NumPy":
        home = f"{__package__}.{'jax' if library == 'JAX' else 'torch'}_networks"
        words = library + ", loss in float32" * mixed
        return Trial(
            objective, dtype, seed, words, lambda: import_module(home).network(objective, mixed)
        )
    style = numpy_networks.Style(
        stable=rng.random() < 0.6,
        order=rng.choice(("library", *numpy_networks.SUMS)),
        batch=rng.choice((None, None, None, None, 1, 3, 32)),
        scale_first=rng.random() < 0.5,
        precision=rng.choice(("stored", "master")) if mixed else "plain",
    )
    return Trial(
        objective, dtype, seed, str(style), lambda: numpy_networks.network(objective, dtype, style)
    )


def run(index, fault=0.0):
    """The record of one check. A `fault` makes the loss that much too large, relatively."""
    trial, start = draw(index), time.process_time()
    right = trial.build()

    def faulty(thetas, X, Y, lam):
        answer = right(thetas, X, Y, lam)
        if isinstance(answer, tuple):
            return answer[0] * (1 + fault), answer[1]
        return answer * (1 + fault)

    try:
        f = faulty if fault else right
        report = bp.check(f, trial.objective, dtype=trial.dtype, seed=trial.seed)
        verdict, codes, text = report.verdict, [each.code for each in report.findings], str(report)
    except Exception as error:  # a crash of the checker is a result too
        verdict, codes, text = "error", ["crash"], repr(error)
    return {
        "index": index,
        "verdict": verdict,
        "dtype": trial.dtype,
        "codes": codes,
        "trial": str(trial),
        "report": text,
        "seconds": time.process_time() - start,
    }
