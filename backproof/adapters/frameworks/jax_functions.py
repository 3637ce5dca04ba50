"""A JAX function f(thetas, X, Y, lam) that returns the loss, or the loss and its gradients."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import jax
import numpy as np

from backproof.adapters.binding import Binding
from backproof.adapters.calling import call, coarsest, numpy_type
from backproof.adapters.native import read_answer
from numeric.case import Case
from numeric.rounding import FLOAT32, FLOAT64, Precision
from proofs_check.conformance.subject import Answer, CandidateError, Subject
from proofs_check.strategies.networks import Space

# Each shape is compiled anew and run a few times, so only the time to compile matters.
_QUICK = {
    "xla_backend_optimization_level": 0,
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_parallel_codegen_split_count": 1,
}
# Without jit every operation is compiled for every shape, which costs ten times as much.
_EAGER_SPACE = Space(depths=(2,), sizes=(3, 5, 2), m=3)


def offers(f: Callable[..., Any], precision: Precision | None) -> Iterator[Binding]:
    """The ways to call `f`, the quickest first."""

    loss_only = False

    def pair(thetas: Any, X: Any, Y: Any, lam: Any) -> Any:
        nonlocal loss_only
        if loss_only:  # known from an earlier shape, which saves tracing it twice
            return jax.value_and_grad(lambda thetas: f(thetas, X, Y, lam).reshape(()))(thetas)
        result = f(thetas, X, Y, lam)
        if isinstance(result, tuple | list):
            return result
        if not isinstance(result, jax.Array) or result.size != 1:
            raise TypeError("it must return the loss as a JAX array of one number, or a pair")
        loss_only = True
        return pair(thetas, X, Y, lam)

    compiled = "It is run under jit."
    eager = "It cannot be run under jit, so only one small shape of network and data is checked."
    ways = (
        (jax.jit(pair, **_options()), Space(), compiled),
        (jax.jit(pair, static_argnums=3, **_options()), Space(), compiled),  # `if lam > 0:`
        (pair, _EAGER_SPACE, eager),
    )
    for given in [precision] if precision else [FLOAT64, FLOAT32]:
        for run, space, note in ways:
            yield Binding(
                Subject(_evaluator(run, given), space, precision),
                notes=(f"A JAX function, given {given.name} arrays. {note}",),
                call=_reproduction(getattr(f, "__name__", "f"), given),
            )


@cache
def _options() -> dict[str, Any]:
    """Those of the quick options that this version of JAX knows."""
    known = {}
    for name, value in _QUICK.items():
        with suppress(Exception):
            jax.jit(lambda x: x, compiler_options={name: value})(0)
            known[name] = value
    return {"compiler_options": known} if known else {}


def _evaluator(run: Callable[..., Any], given: Precision) -> Callable[[Case], Answer]:
    dtype = numpy_type(given)
    enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64

    def evaluate(case: Case) -> Answer:
        with enable_x64(given == FLOAT64), jax.debug_nans(False), np.errstate(all="ignore"):
            arrays = [array.astype(dtype) for array in (*case.thetas, case.X, case.Y)]
            *thetas, X, Y = jax.device_put(arrays)
            result = call(lambda: jax.device_get(run(thetas, X, Y, case.lam)))
        if len(result) != 2:
            raise CandidateError("Wrong type: it must return the loss, or the pair (J, grads).")
        answer = read_answer(result[0], result[1], case)
        # Autodiff casts gradients back up to their arrays' type, so the loss's type counts.
        return replace(answer, precision=coarsest(jax.tree.leaves(result)))

    return evaluate


def _reproduction(name: str, given: Precision) -> str:
    run = name if name.isidentifier() else "f"
    return "\n".join(
        (
            "import jax, jax.numpy as jnp",
            f"with jax.enable_x64({given == FLOAT64}):",
            f'    X, Y, *thetas = (jnp.array(a, "{given.name}") for a in (X, Y, *thetas))',
            f"    result = {run}(thetas, X, Y, lam)",
            f"    grads = jax.grad({run})(thetas, X, Y, lam) if jnp.isscalar(result) else ''",
            "    print(result, grads)",
        )
    )
