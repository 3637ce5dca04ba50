"""The usual gradient checks. Each compares a file's gradient with differences of its own loss."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
import torch
from jax.test_util import check_grads

from backproof.adapters.binding import Binding
from numeric.case import Array, Case
from numeric.rounding import FLOAT64
from proofs_check.conformance.subject import Answer, Subject
from proofs_check.strategies.networks import Recipe, build

jax.config.update("jax_enable_x64", True)

INPUTS, HIDDEN, OUTPUTS, SAMPLES, LAMBDA = 3, 5, 3, 5, 3.0
# Central differences have no defaults: the step, and the largest accepted |a - n| / (|a| + |n|).
DIFFERENCES = {"float64": (1e-5, 1e-5), "float32": (1e-3, 1e-2)}


@dataclass(frozen=True)
class Problem:
    """A file's loss and gradient, as functions of one flat vector of weights."""

    subject: Subject
    case: Case
    dtype: str

    @property
    def start(self) -> Array:
        return np.concatenate(self.case.thetas, axis=None)

    def _answer(self, weights: Any) -> Answer:
        ends = np.cumsum([theta.size for theta in self.case.thetas])
        parts = np.split(np.array(weights, np.float64), ends[:-1])
        thetas = (part.reshape(t.shape) for part, t in zip(parts, self.case.thetas, strict=True))
        return self.subject.evaluate(replace(self.case, thetas=tuple(thetas)))

    def loss(self, weights: Any) -> Any:
        return self._answer(weights).loss

    def gradient(self, weights: Any) -> Any:
        return np.concatenate(self._answer(weights).grads or (), axis=None, dtype=np.float64)


def problem(binding: Binding, seed: int) -> Problem | None:
    """A small random network for the file, or None where the peers do not apply."""
    subject = binding.subject
    depth = min(subject.space.depths, key=lambda d: abs(d - 2))
    recipe = Recipe((INPUTS, *[HIDDEN] * (depth - 1), OUTPUTS), SAMPLES, LAMBDA, "dense", seed)
    case = build(recipe, binding.objectives[0], subject.space, subject.precision or FLOAT64)
    answer = subject.evaluate(case)
    # The adapter hands out copies, so a peer would be blamed for a side effect hidden from it.
    if answer.loss is None or answer.grads is None or answer.changed:
        return None
    single = (subject.precision or answer.precision) != FLOAT64
    return Problem(subject, case, "float32" if single else "float64")


def torch_accepts(problem: Problem) -> bool:
    class Wrapped(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(ctx: Any, weights: Any) -> Any:
            ctx.save_for_backward(weights)
            return torch.tensor(problem.loss(weights.detach().numpy()), dtype=torch.float64)

        @staticmethod
        def backward(ctx: Any, upstream: Any) -> Any:
            (weights,) = ctx.saved_tensors
            return upstream * torch.from_numpy(problem.gradient(weights.detach().numpy()))

    weights = torch.tensor(problem.start, requires_grad=True)
    return bool(torch.autograd.gradcheck(Wrapped.apply, (weights,), raise_exception=False))


def jax_accepts(problem: Problem) -> bool:
    # check_grads takes its tolerance from the arrays' type, so they have the file's own.
    def loss(weights: Any) -> Any:
        return jax.numpy.asarray(problem.loss(weights), problem.dtype)

    def backward(weights: Any, upstream: Any) -> Any:
        return (upstream * jax.numpy.asarray(problem.gradient(weights), problem.dtype),)

    wrapped = jax.custom_vjp(loss)
    wrapped.defvjp(lambda weights: (loss(weights), weights), backward)
    try:
        check_grads(wrapped, (problem.start.astype(problem.dtype),), order=1, modes=["rev"])
    except AssertionError:
        return False
    return True


def differences_accept(problem: Problem) -> bool:
    step, tolerance = DIFFERENCES[problem.dtype]
    weights = problem.start
    analytic = problem.gradient(weights)
    nudges = step * np.eye(weights.size)
    numeric = np.array([problem.loss(weights + d) - problem.loss(weights - d) for d in nudges])
    numeric /= 2 * step
    norm = np.linalg.norm
    return bool(norm(analytic - numeric) <= tolerance * (norm(analytic) + norm(numeric)))


PEERS: dict[str, Callable[[Problem], bool]] = {
    "`torch.autograd.gradcheck`": torch_accepts,
    "JAX `check_grads`": jax_accepts,
    "Central differences": differences_accept,
}
