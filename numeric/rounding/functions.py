"""The elementary functions on error-carrying arrays.

Each function passes on the most that its argument's error can move it, and adds its own.
"""

from collections.abc import Callable

import numpy as np

from numeric.case import Array
from numeric.rounding import allowances
from numeric.rounding.libraries import extra_error, own_error
from numeric.rounding.tracked import Tracked


def _result(x: Tracked, value: Array, passed: Array, *, level: float = 0) -> Tracked:
    """`level` is the size of the terms that cancel in a textbook form, such as the 1 of 1 + erf."""
    context = x.context
    own = own_error(context.precision)
    result = context.rounded(value, np.fmin(passed, np.inf), own)
    if level and context.allows(allowances.CANCELLING_FORM):
        return result.widened(np.maximum(level - result.size, 0) * (own * context.u))
    return result


def _as_libraries_do(name: str, result: Tracked, x: Array, error: Array) -> Tracked:
    """Add what the libraries' function `name` is known to lose at an argument near x."""
    return result.widened(extra_error(name, result.context.precision, x, error, result.size))


def _saturating(result: Tracked, gap: Array) -> Tracked:
    """Mark the entries whose `gap` to a limit is under sqrt(u)."""
    context = result.context
    edge = np.sqrt(context.u)
    saturated = gap < edge
    if not saturated.any():
        # The true value is safe, but the code's own rounding may take it all the way to the limit.
        context.saturated |= bool((gap <= result.error).any())
        return result
    context.saturated = True
    return result.widened(saturated * edge) if context.allows(allowances.UNIT_CLIPPED) else result


def slope_slack(output: Tracked, slope: Tracked) -> Array:
    """What a small slope loses when it is worked out from the output, as in (1 - |a|)**2."""
    if not output.context.allows(allowances.SLOPE_FROM_OUTPUT):
        return np.zeros(())
    cancelled = np.maximum(np.minimum(output.size, 1) - slope.size, 0) * (slope.value != 0)
    return np.asarray(cancelled * (4 * output.context.u))


def _nearest_zero(x: Tracked) -> Array:
    return np.asarray(np.maximum(x.size - x.error, 0))


def sigmoid(x: Tracked) -> Tracked:
    """A unit and its slope ask for sigmoid(t) twice and sigmoid(-t) once, so work is kept."""
    if "sigmoid" not in x.known:
        steepest = np.exp(-_nearest_zero(x))
        passed = np.minimum(x.error * steepest / (1 + steepest) ** 2, 1)
        x.known["sigmoid"] = np.exp(-x.size), passed
    if ("sigmoid", x.sign) not in x.known:
        tail, passed = x.known["sigmoid"]
        whole = 1 + tail
        # The numerator is 1 or the tail. np.where is several times slower on mixed signs.
        value = np.maximum(tail, x.value >= 0) / whole
        x.known["sigmoid", x.sign] = _saturating(_result(x, value, passed, level=0.5), tail / whole)
    result: Tracked = x.known["sigmoid", x.sign]
    return result


def softplus(x: Tracked) -> Tracked:
    gap = np.log1p(np.exp(-x.size))
    reach = x.value + x.error
    passed = x.error / (1 + np.exp(-reach))
    if x.context.hidden and x.context.allows(allowances.SOFTPLUS_OVERFLOWS):
        # log(1 + exp(t)) may be inf, which a later unit can make finite again.
        growth = np.exp(reach)
        x.context.watch(growth)
        passed = x.context.unless_overflowing(passed, growth)
    return _saturating(_result(x, np.maximum(x.value, 0) + gap, passed, level=1), gap)


def tanh(x: Tracked) -> Tracked:
    value = np.tanh(x.value)
    passed = np.minimum(x.error / np.cosh(_nearest_zero(x)) ** 2, 2)
    return _saturating(_result(x, value, passed, level=1), 1 - abs(value))


def _error_function(x: Tracked, name: str) -> Tracked:
    from scipy import special  # a tenth of a second that only GELU needs

    passed = np.minimum(x.error * np.exp(-(_nearest_zero(x) ** 2)) * 2 / np.sqrt(np.pi), 2)
    result = _result(x, getattr(special, name)(x.value), passed, level=1)
    return _saturating(_as_libraries_do(name, result, x.value, x.error), special.erfc(x.size))


def _exponential(x: Tracked, function: Callable[[Array], Array], level: float) -> Tracked:
    growth = np.exp(x.value)
    x.context.watch(growth)
    error = x.error
    if x.context.allows(allowances.EXP_IN_BASE_2):
        # The product is rounded, and every type holds log2(e) to within half of u.
        error = error + 1.5 * x.size * x.context.u
    passed = np.exp(x.value + error) * -np.expm1(-error)
    return _result(x, function(x.value), passed, level=level)


def exp(x: Tracked) -> Tracked:
    """It is its own slope, so the result is kept."""
    if ("exp", x.sign) not in x.known:
        x.known["exp", x.sign] = _exponential(x, np.exp, 0)
    result: Tracked = x.known["exp", x.sign]
    return result


def _logarithm(x: Tracked, value: Array, argument: Array, level: float) -> Tracked:
    return _result(x, value, -np.log1p(-np.minimum(x.error / argument, 1)), level=level)


def log(x: Tracked) -> Tracked:
    result = _logarithm(x, np.log(x.value), x.value, 0)
    if not x.context.allows(allowances.LOG_BY_LOG1P):
        return result
    return _as_libraries_do("log1p", result, x.value - 1, x.error)


def log1p(x: Tracked) -> Tracked:
    result = _logarithm(x, np.log1p(x.value), 1 + x.value, 0.25)
    return _as_libraries_do("log1p", result, x.value, x.error)


def _hyperbolic(x: Tracked, name: str) -> Tracked:
    steepest = np.cosh(x.size + x.error)
    x.context.watch(steepest)
    result = _result(x, getattr(np, name)(x.value), x.error * steepest, level=1)
    return _as_libraries_do(name, result, x.value, x.error)


def sqrt(x: Tracked) -> Tracked:
    value = np.sqrt(x.value)
    return _result(x, value, np.fmin(x.error / value, np.sqrt(x.error)))


def power(x: Tracked, p: Tracked) -> Tracked:
    value = x.value**p.value
    x.context.watch(abs(value))
    bases, exponents = (_nearest_zero(x), x.size + x.error), (p.value - p.error, p.value + p.error)
    # The mean value theorem, with each derivative at its largest corner.
    in_base = np.maximum.reduce([abs(q) * b ** (q - 1) for b in bases for q in exponents])
    in_exponent = np.fmax.reduce([abs(np.log(b)) * b**q for b in bases for q in exponents])
    passed = np.fmax(in_base * x.error, 0) + np.fmax(in_exponent * p.error, 0)
    result = _result(x, value, passed)
    # Repeated products round once per factor, and exp(p log x) in proportion to its argument:
    # an ulp of the logarithm, which is 2 u, and the rounding of the product.
    rounds = abs(p.value) + 3 * np.fmax(abs(np.log(np.where(value == 0, 1, abs(value)))), 0)
    return result.widened(
        result.size * rounds * x.context.u if x.context.allows(allowances.POWER_IN_STEPS) else 0
    )


FUNCTIONS: dict[str, Callable[..., Tracked]] = {
    "sigmoid": sigmoid,
    "softplus": softplus,
    "tanh": tanh,
    "sqrt": sqrt,
    "power": power,
    "erf": lambda x: _error_function(x, "erf"),
    "erfc": lambda x: _error_function(x, "erfc"),
    "exp": exp,
    "expm1": lambda x: _exponential(x, np.expm1, 1),
    "log": log,
    "log1p": log1p,
    "sinh": lambda x: _hyperbolic(x, "sinh"),
    "cosh": lambda x: _hyperbolic(x, "cosh"),
    "sin": lambda x: _result(x, np.sin(x.value), np.minimum(x.error, 2), level=0.25),
    "cos": lambda x: _result(x, np.cos(x.value), np.minimum(x.error, 2), level=0.25),
    "atan": lambda x: _result(x, np.arctan(x.value), x.error / (1 + _nearest_zero(x) ** 2)),
}
