"""The error of the libraries' elementary functions: `python benchmarks/elementary.py`.

Each cell is the worst relative error in u, and in brackets the worst error over what the rounding
bounds allow that function. The true values are Arb's for float64, and float64's for the rest.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from flint import arb, ctx
from scipy import special

from numeric.case import Array
from numeric.rounding import FLOAT64, Allowance, Precision, functions
from numeric.rounding.precision import PRECISIONS
from numeric.rounding.tracked import Context

FUNCTIONS = (
    *("exp", "expm1", "log", "log1p", "sqrt", "power", "sigmoid", "softplus"),
    *("tanh", "sinh", "cosh", "erf", "erfc", "sin", "cos", "atan"),
)
LIBRARIES = {"NumPy": "numpy", "PyTorch": "torch", "XLA": "jax", "XLA, jit": "jax"}
_BITS = 128  # of Arb's values: enough for a float64 and its rounding error
_EXPONENTS = (-2.5, -1.0, 0.5, 1.5, 2.0, 3.0, 7.0)

_ARB: dict[str, Callable[..., Any]] = {
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "softplus": lambda x: x.exp().log1p(),
    "power": pow,
}
_NUMPY: dict[str, Callable[..., Any]] = {
    "sigmoid": special.expit,
    "softplus": lambda x: np.logaddexp(x, np.zeros_like(x)),
    "erf": special.erf,
    "erfc": special.erfc,
    "atan": np.arctan,
}


@dataclass(frozen=True)
class Worst:
    in_u: float
    over_bound: float


@cache
def _arguments(name: str, precision: Precision, count: int) -> tuple[Array, ...]:
    """Every normal number of a 16-bit type. Of a wider one, `count` at each of seven scales."""
    rng = np.random.default_rng(0)
    if precision.digits <= 16:
        exponents = np.arange(precision.min_exponent, 2 - precision.min_exponent)
        sizes = np.ldexp(np.arange(1, 2, 2 * precision.u), exponents[:, None]).ravel()
    else:
        spans = [rng.uniform(0, reach, count) for reach in (1, 3, 10, 30, 100, 750)]
        sizes = precision.round(np.concatenate([*spans, 2 ** rng.uniform(-60, 30, count)]))
    x = np.concatenate([sizes, -sizes])
    return (x, rng.choice(_EXPONENTS, len(x))) if name == "power" else (x,)


@cache
def _truth(name: str, precision: Precision, count: int) -> tuple[Array, Array]:
    """The true values, each as the sum of two floats."""
    arguments = _arguments(name, precision, count)
    if precision != FLOAT64:
        return _numpy(name, FLOAT64, arguments), np.zeros(())
    function = _ARB.get(name) or getattr(arb, name)
    with ctx.workprec(_BITS):
        balls = [function(*map(arb, point)) for point in zip(*arguments, strict=True)]
        pairs = np.array([(float(ball), float(ball - float(ball))) for ball in balls])
    return pairs[:, 0], pairs[:, 1]


def _numpy(name: str, precision: Precision, arguments: tuple[Array, ...]) -> Array:
    function = _NUMPY.get(name) or getattr(np, name)
    return np.asarray(function(*(a.astype(precision.name) for a in arguments)), float)


def _torch(name: str, precision: Precision, arguments: tuple[Array, ...]) -> Array:
    import torch

    tensors = [torch.tensor(a, dtype=getattr(torch, precision.name)) for a in arguments]
    if name == "softplus":  # its default threshold of 20 is a known approximation
        result = torch.nn.functional.softplus(*tensors, threshold=40)
    else:
        result = getattr(torch, "pow" if name == "power" else name)(*tensors)
    return np.asarray(result.double().numpy())


def _xla(name: str, precision: Precision, arguments: tuple[Array, ...], jit: bool) -> Array:
    import jax

    home = next(home for home in (jax.numpy, jax.nn, jax.lax) if hasattr(home, name))
    function = getattr(home, name)
    with jax.enable_x64(True):
        arrays = [jax.numpy.asarray(a, precision.name) for a in arguments]
        return np.asarray((jax.jit(function) if jit else function)(*arrays)).astype(float)


def precisions(library: str) -> Iterator[Precision]:
    return (p for p in PRECISIONS.values() if (library, p.name) != ("NumPy", "bfloat16"))


@np.errstate(all="ignore")
def measure(
    library: str,
    name: str,
    precision: Precision,
    count: int,
    allowance: Allowance = Allowance.STABLE,
) -> Worst:
    """The worst error over the arguments whose result neither overflows nor underflows."""
    arguments = _arguments(name, precision, count)
    if library.startswith("XLA"):
        got = _xla(name, precision, arguments, jit=library != "XLA")
    else:
        got = {"NumPy": _numpy, "PyTorch": _torch}[library](name, precision, arguments)
    true, remainder = _truth(name, precision, count)
    normal = (abs(true) > 2.0**precision.min_exponent) & (abs(true) < precision.largest / 2)
    error = np.fmin(abs(got - true - remainder), np.inf)[normal]
    context = Context(precision, allowance)
    bound = functions.FUNCTIONS[name](*map(context.exact, arguments)).error[normal]
    return Worst((error / abs(true[normal])).max() / precision.u, (error / bound).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000, help="arguments at each scale")
    count = parser.parse_args().count
    for library, module in LIBRARIES.items():
        if not find_spec(module):
            print(f"\n{library} is not installed.")
            continue
        print(f"\n{library:10}", *(f"{p.name:>15}" for p in precisions(library)))
        for name in FUNCTIONS:
            cells = (measure(library, name, p, count) for p in precisions(library))
            print(f"{name:10}", *(f"{c.in_u:8.1f} ({c.over_bound:4.2f})" for c in cells))


if __name__ == "__main__":
    main()
