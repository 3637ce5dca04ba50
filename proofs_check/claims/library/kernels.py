"""The tuned dense kernel against the graph, and against two routes that share no code with it."""

import math
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from derivations import expressions, network
from derivations.errors import InputError, SetupError
from derivations.symbols import lam
from derivations.written_out import Expanded
from numeric import kernels
from numeric.case import Array, Case
from numeric.dense.balls import enclose
from numeric.dense.reference import reference
from numeric.enclosure.intervals import Interval
from numeric.generated.catalogue import ACTIVATIONS
from numeric.objective import Objective
from numeric.rounding import FLOAT32, FLOAT64, Allowance, Precision
from proofs_check.claims.claim import Claim, claim
from proofs_check.claims.relations import Relation, Within
from proofs_check.conformance.parts import own_rounding
from proofs_check.strategies.networks import Space, cases

# Compiling an objective takes seconds, so these few share out every activation, loss and kind of
# head among them. An activation that they leave out gets an objective of its own.
_SHARED = (
    Objective(),
    Objective("relu", "softmax"),
    Objective("gelu", "softmax", "squared", reduction="sum"),
    Objective("tanh", "softmax", "absolute"),
    Objective("softsign", "identity", "squared", penalty="lam", penalize_bias=True),
    Objective("hardtanh", "sin", "absolute", reduction="mean-all"),
    Objective("leaky_relu", "softplus", "squared"),
    Objective("mish", "elu", "squared"),
    Objective("silu", "hardswish", "absolute"),
    Objective("gelu_tanh", "selu", "squared"),
)
_UNITS = {unit for objective in _SHARED for unit in (objective.hidden, objective.output)}
OBJECTIVES = (*_SHARED, *(Objective(unit) for unit in ACTIVATIONS if unit not in _UNITS))
EXPANDED_SIZES, EXPANDED_M = (1, 2, 2), 2
# Enough to bury any cancellation below the smallest float64, and, for log(1 - h), to tell
# sigmoid(z) from 1 up to z = 5,000.
MPMATH_BITS, MPMATH_BITS_FOR_LOG = 1280, 8192


def extreme_cases(objective: Objective) -> Iterator[Case]:
    """Logits of +-800 in the hidden layer, then in the output layer, with each label."""
    X = np.array([[1.0], [-1.0]])
    hidden, output = np.array([[0.25, 0.5], [0.5, -1]]), np.array([[0.5, 1, -1], [0, 0.25, 2]])
    extreme_hidden = (np.array([[0.0, 800], [0, -800]]), output)
    extreme_output = (hidden, np.array([[800.0, 0, 0], [-800, 0, 0]]))
    for thetas in (extreme_hidden, extreme_output):
        for Y in (np.eye(2), np.eye(2)[::-1]):
            yield Case(thetas, X, Y, 0.5)


def _run(case: Case, objective: Objective, precision: Precision) -> list[Array]:
    """The kernels' loss, and then their gradients."""
    *thetas, X, Y = (array.astype(precision.name) for array in (*case.thetas, case.X, case.Y))
    try:
        J, grads = kernels.loss_and_grad(thetas, X, Y, case.lam, objective)
    except SetupError:
        raise
    except InputError:  # the case is valid, so this is the kernels' answer to a NaN or inf
        J, grads = np.nan, [np.full_like(theta, np.nan) for theta in thetas]
    return [np.asarray(J), *grads]


def kernels_within(
    right: list[Interval[Any]], case: Case, objective: Objective, precision: Precision
) -> Iterator[Relation]:
    """The kernels' loss and gradients lie in `right`, give or take their rounding bound."""
    bound = reference(case, objective, precision, Allowance.STABLE)
    results = _run(case, objective, precision)
    names = ["J", *(f"grads[{layer}]" for layer in range(len(case.thetas)))]
    for name, got, interval, part in zip(names, results, right, bound.parts, strict=True):
        if not bound.kink:
            yield Within(got, interval, part.error, name)
            continue
        # Within rounding distance of a kink the bound is centred between the two sides, and the
        # kernels may be on one while the exact value is on the other. It must hold both.
        centre = Interval(part.value, part.value)
        yield Within(part.value, interval, part.error, f"the bound's centre for {name}")
        yield Within(got, centre, part.error, name)


def against_arb(objective: Objective, precision: Precision) -> Claim:
    @claim(
        f"kernels/arb/{_name(objective, precision)}",
        evidence="enclosure",
        cases=[{"case": case} for case in extreme_cases(objective)],
        given={"case": cases(objective, precision=precision, largest=9)},
        examples=40,
    )
    def inside(case: Case) -> Iterator[Relation]:
        """Each entry of the kernels' loss and gradient is within its rounding bound of the graph's,
        and the loss and the derivative along one direction lie in the Arb enclosure plus that
        bound, logits of +-800 included."""
        bound = reference(case, objective, precision, Allowance.STABLE)
        J, *grads = results = _run(case, objective, precision)
        for got, part in zip(results, bound.parts, strict=True):
            centre = Interval(part.value, part.value)
            yield Within(got, centre, part.error + own_rounding(part), "beside the graph")
        rng = np.random.default_rng(0)
        signs = [rng.choice([-1.0, 1.0], theta.shape) for theta in case.thetas]
        loss, slope = enclose(case, objective, signs)
        # Near a kink the kernels may be on one side of it and the exact value on the other.
        sides = 2 if bound.kink else 1
        yield Within(J, loss, sides * bound.loss.error, "J")
        along = math.fsum(np.concatenate([*map(np.multiply, grads, signs)], None))
        room = sides * sum(float(grad.error.sum()) for grad in bound.grads) + math.ulp(along)
        yield Within(np.asarray(along), slope, room, "the derivative")

    return inside


def against_sympy(objective: Objective, precision: Precision) -> Claim:
    space = Space(sizes=EXPANDED_SIZES, m=EXPANDED_M)

    @claim(
        f"kernels/sympy/{_name(objective, precision)}",
        evidence="sampled",
        cases=[{"case": case} for case in extreme_cases(objective)],
        given={"case": cases(objective, space=space, precision=precision)},
        examples=15,
    )
    def agrees(case: Case) -> Iterator[Relation]:
        """The kernels' loss and gradient equal the fully expanded J and
        its SymPy derivative to within their rounding bound, logits of +-800 included."""
        yield from kernels_within(_differentiated(case, objective), case, objective, precision)

    return agrees


def _name(objective: Objective, precision: Precision) -> str:
    return f"{objective.hidden}-{objective.output}-{objective.loss}/{precision.name}"


@cache
def _expanded(objective: Objective) -> Callable[..., list[Any]]:
    """J, then every entry of its derivative, as a function on mpmath numbers."""
    net = Expanded(
        EXPANDED_SIZES,
        EXPANDED_M,
        expressions.activation(objective.units[0]),
        None if objective.softmax else expressions.activation(objective.output),
        expressions.distance(objective.loss, objective.softmax),
        network.REDUCTIONS[objective.reduction],
        expressions.penalty_factor(objective.penalty),
        objective.penalize_bias,
    )
    arguments = [entry for matrix in (*net.thetas, net.X.T, net.Y.T) for entry in matrix]
    results = [net.J, *(entry for grad in net.gradient for entry in grad)]
    # The expansion repeats each unit many times over.
    remembered = {
        name: lru_cache(maxsize=64)(getattr(mpmath, name)) for name in ("erf", "exp", "log", "tanh")
    }
    modules = [{"logit": lambda value: value, **remembered}, "mpmath"]
    return sp.lambdify([*arguments, lam], results, modules, docstring_limit=0)  # type: ignore[no-any-return]


def _differentiated(case: Case, objective: Objective) -> list[Interval[Any]]:
    numbers = np.concatenate([*case.thetas, case.X, case.Y, [case.lam]], axis=None)
    with mpmath.workprec(MPMATH_BITS_FOR_LOG if objective.loss == "cross-entropy" else MPMATH_BITS):
        values = np.array(_expanded(objective)(*map(mpmath.mpf, numbers)), dtype=np.float64)
    J, *grads = np.split(values, np.cumsum([1, *(theta.size for theta in case.thetas[:-1])]))
    parts: list[Array] = [J.reshape(())]
    parts += [grad.reshape(theta.shape) for grad, theta in zip(grads, case.thetas, strict=True)]
    return [Interval(np.nextafter(part, -np.inf), np.nextafter(part, np.inf)) for part in parts]


CLAIMS = tuple(
    route(objective, precision)
    for route in (against_arb, against_sympy)
    for objective in OBJECTIVES
    for precision in (FLOAT64, FLOAT32)
)
