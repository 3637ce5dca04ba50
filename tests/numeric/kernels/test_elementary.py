"""The generated elementary functions, in vectorised loops, against mpmath."""

from functools import cache

import mpmath
import numpy as np
import pytest

from numeric.kernels import cache as kernel_cache
from numeric.pieces import GENERATED

EXACT = {
    "exp": mpmath.exp,
    "expm1": mpmath.expm1,
    "log": mpmath.log,
    "log1p": mpmath.log1p,
    "sigmoid": lambda t: 1 / (1 + mpmath.exp(-t)),
    "softplus": lambda t: mpmath.log1p(mpmath.exp(t)),
    "tanh": mpmath.tanh,
}
ULPS = {"exp": 1.5, "expm1": 2.5, "log": 1, "log1p": 2, "sigmoid": 4, "softplus": 3, "tanh": 4}
LOOP = """
@njit(REAL[::1](REAL[::1]), cache=CACHED, **OPTIONS)
def map_{name}(x):
    for i in range(x.size):
        x[i] = {name}(x[i])
    return x
"""


@cache
def compiled(bits):
    names = ("prelude", "primitives", f"elementary_float{bits}", "expansions")
    pieces = [(GENERATED / f"{name}.py").read_text() for name in names]
    loops = [LOOP.format(name=name) for name in EXACT]
    return kernel_cache.load("test", "\n".join([f"BITS = {bits}", *pieces, *loops]))


def evaluate(name, x):
    return getattr(compiled(8 * x.itemsize), f"map_{name}")(x.copy())


def points(dtype):
    """Every scale, and closer together where a result underflows, overflows or changes form."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    sizes = 2 ** rng.uniform(info.minexp - info.nmant, info.maxexp - 0.01, 600)
    edges = np.log([float(info.smallest_subnormal), float(info.tiny), float(info.max)])
    spread = [
        sizes * rng.choice([-1, 1], sizes.size),
        rng.uniform(edges[0], edges[2], 400),
        rng.uniform(-3, 3, 1200),
        *(edge + rng.uniform(-1, 1, 60) for edge in edges),
        *(one + side * 2.0 ** -np.arange(info.nmant + 2) for one in (-1, 1) for side in (-1, 1)),
        [info.max, -info.max, info.tiny, info.smallest_subnormal, -info.smallest_subnormal],
    ]
    return np.concatenate(spread).astype(dtype)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", EXACT)
def test_error_in_ulps(name, dtype):
    info, x = np.finfo(dtype), points(dtype)
    x = x[x > {"log": 0, "log1p": -1}.get(name, -np.inf)]
    with mpmath.workprec(120):
        for point, got in zip(x.tolist(), evaluate(name, x).tolist(), strict=True):
            exact = EXACT[name](mpmath.mpf(point))
            if exact >= mpmath.ldexp(1, int(info.maxexp)):
                assert got == np.inf, point
                continue
            exponent = max(mpmath.frexp(exact)[1] - 1, info.minexp) if exact else info.minexp
            ulp = mpmath.ldexp(1, int(exponent) - int(info.nmant))
            assert abs(got - exact) <= ULPS[name] * ulp, point


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p"])
def test_special_values_match_the_c_library(name, dtype):
    outside = {"log": [-1, 1, -1e-40], "log1p": [-1, -2]}.get(name, [])
    x = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, *outside] * 16, dtype)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x)
    got = evaluate(name, x)
    np.testing.assert_array_equal(got, expected)
    assert (np.signbit(got) == np.signbit(expected))[expected == 0].all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("name", "limits"), [("sigmoid", [0, 1]), ("softplus", [0, np.inf]), ("tanh", [-1, 1])]
)
def test_limits_and_nan(name, limits, dtype):
    x = np.array([-np.inf, np.inf, np.nan], dtype)
    np.testing.assert_array_equal(evaluate(name, x), [*limits, np.nan])
