"""A PyTorch function f(thetas, X, Y, lam) that returns the loss, or the loss and its gradients."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from backproof.adapters.binding import Binding
from backproof.adapters.calling import call, changed, coarsest, read_array, read_loss
from backproof.adapters.native import read_answer
from numeric.case import Case
from numeric.rounding import FLOAT32, FLOAT64, Precision
from proofs_check.conformance.subject import Answer, CandidateError, Subject


def offers(f: Callable[..., Any], precision: Precision | None) -> Iterator[Binding]:
    """The ways to call `f`, the likeliest first."""
    name = getattr(f, "__name__", "f")
    for given in [precision] if precision else [FLOAT64, FLOAT32]:
        for tracked in (True, False):
            lines = (
                "import torch",
                f"kind = torch.{given.name}",
                "X, Y, *thetas = (torch.tensor(a, dtype=kind) for a in (X, Y, *thetas))",
                f"thetas = [theta.requires_grad_({tracked}) for theta in thetas]",
                f"result = {name if name.isidentifier() else 'f'}(thetas, X, Y, lam)",
                "grads = torch.autograd.grad(result, thetas) if torch.is_tensor(result) else ''",
                "print(result, grads)",
            )
            yield Binding(
                Subject(partial(_evaluate, f, given, tracked), precision=precision),
                notes=(f"A PyTorch function, given {given.name} tensors.",),
                call="\n".join(lines),
            )


@contextmanager
def recording() -> Iterator[None]:
    """Autograd is on, whatever the caller has set."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


def traced(loss: Any) -> Any:
    """The loss as a scalar that autograd can differentiate."""
    read_loss(loss)
    if not (torch.is_tensor(loss) and loss.requires_grad):
        raise CandidateError(
            "No gradient: autograd cannot trace the loss to the weights. Return it as a tensor, "
            "without detach(), item() or no_grad()."
        )
    return loss.sum()


def _evaluate(f: Callable[..., Any], given: Precision, tracked: bool, case: Case) -> Answer:
    arrays = {f"thetas[{i}]": t for i, t in enumerate(case.thetas)} | {"X": case.X, "Y": case.Y}
    with recording():
        tensors = {n: torch.tensor(a, dtype=getattr(torch, given.name)) for n, a in arrays.items()}
        before = {name: read_array(tensor, name) for name, tensor in tensors.items()}
        *thetas, X, Y = tensors.values()
        result = call(f, [theta.requires_grad_(tracked) for theta in thetas], X, Y, case.lam)
        if isinstance(result, tuple | list) and len(result) == 2:
            answer = read_answer(result[0], result[1], case)
        else:
            grads = call(torch.autograd.grad, traced(result), thetas, materialize_grads=True)
            # Autograd casts gradients back up to their tensors' type, so the loss's type counts.
            answer = replace(read_answer(result, grads, case), precision=coarsest([result, *grads]))
    after = {name: read_array(tensor, name) for name, tensor in tensors.items()}
    return replace(answer, changed=changed(after, before))
