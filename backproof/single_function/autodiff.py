"""Calls a function, and has PyTorch or JAX give its slope in the first argument."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from backproof.adapters.calling import call
from backproof.operations.libraries import Jax, Library, PyTorch
from numeric.case import Array

Function = Callable[..., Any]
Backward = Callable[[Array], Any] | None  # from upstream gradients to the first argument's


def run(library: Library, f: Function, arguments: Sequence[Any]) -> tuple[Any, Backward]:
    if isinstance(library, PyTorch):
        return _by_autograd(library.torch, f, arguments)
    if isinstance(library, Jax):
        return _by_vjp(library, f, arguments)
    return call(f, *arguments), None


def _by_autograd(torch: Any, f: Function, arguments: Sequence[Any]) -> tuple[Any, Backward]:
    leaf = arguments[0].detach().clone().requires_grad_()
    x = leaf.clone()  # a leaf would refuse an in-place function
    result = call(f, x, *arguments[1:])
    arguments[0].copy_(x.detach())  # so that the caller sees what was written to x
    if not getattr(result, "requires_grad", False):
        return result, None

    def backward(weights: Array) -> Any:
        upstream = torch.tensor(weights, dtype=result.dtype).reshape(result.shape)
        return call(torch.autograd.grad, result, leaf, upstream, materialize_grads=True)[0]

    return result, backward


def _by_vjp(library: Jax, f: Function, arguments: Sequence[Any]) -> tuple[Any, Backward]:
    result, vjp = call(library.jax.vjp, lambda x: f(x, *arguments[1:]), arguments[0])
    if not library.owns(result) or not library.jax.numpy.issubdtype(result.dtype, np.floating):
        return result, None
    return result, lambda weights: call(vjp, weights.astype(result.dtype).reshape(result.shape))[0]
