"""How to hand arrays to NumPy, PyTorch and JAX code, and how to get a slope out of it."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from backproof.adapters.calling import call, numpy_type
from derivations.errors import InputError
from numeric.case import Array
from numeric.rounding import Precision
from proofs_check.conformance.subject import CandidateError

Backward = Callable[[Array], Any] | None  # from upstream gradients to the first argument's


class NumPy:
    name = "NumPy"
    budget = 20_000  # inputs worth trying at one call each

    def scope(self, precision: Precision) -> AbstractContextManager[Any]:
        return nullcontext()

    def array(self, values: Any, precision: Precision) -> Any:
        """Whole numbers, which are class labels, keep their type."""
        try:
            kind = numpy_type(precision)
        except InputError as error:  # PyTorch, which is tried next, has a bfloat16 of its own
            raise CandidateError(str(error)) from None
        return values.astype(kind if values.dtype.kind == "f" else values.dtype)

    def run(self, f: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Any, Backward]:
        return call(f, *arguments), None

    def plain(self, value: Any) -> Any:
        return value

    def owns(self, value: Any) -> bool:
        return not any(library.owns(value) for library in loaded() if type(library) is not NumPy)


class PyTorch(NumPy):
    name = "PyTorch"
    budget = 6000

    def __init__(self) -> None:
        self.torch = sys.modules["torch"]

    def scope(self, precision: Precision) -> AbstractContextManager[Any]:
        return self.torch.enable_grad()  # type: ignore[no-any-return]

    def array(self, values: Any, precision: Precision) -> Any:
        kind = getattr(self.torch, precision.name if values.dtype.kind == "f" else "int64")
        return self.torch.tensor(np.asarray(values), dtype=kind)

    def run(self, f: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Any, Backward]:
        leaf = arguments[0].detach().clone().requires_grad_()
        x = leaf.clone()  # a leaf would refuse an in-place function
        result = call(f, x, *arguments[1:])
        arguments[0].copy_(x.detach())  # so that the caller sees what was written to x
        if not getattr(result, "requires_grad", False):
            return result, None

        def backward(weights: Array) -> Any:
            upstream = self.torch.tensor(weights, dtype=result.dtype).reshape(result.shape)
            (slope,) = call(self.torch.autograd.grad, result, leaf, upstream, allow_unused=True)
            return self.torch.zeros_like(leaf) if slope is None else slope

        return result, backward

    def plain(self, value: Any) -> Any:
        return value.detach().double().cpu().numpy() if self.owns(value) else value

    def owns(self, value: Any) -> bool:
        return isinstance(value, self.torch.Tensor)


class Jax(NumPy):
    name = "JAX"
    budget = 600

    def __init__(self) -> None:
        self.jax = sys.modules["jax"]

    def scope(self, precision: Precision) -> AbstractContextManager[Any]:
        if precision.name != "float64":
            return nullcontext()
        home = self.jax if hasattr(self.jax, "enable_x64") else self.jax.experimental
        return home.enable_x64(True)  # type: ignore[no-any-return]

    def array(self, values: Any, precision: Precision) -> Any:
        return self.jax.numpy.asarray(super().array(values, precision))

    def run(self, f: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Any, Backward]:
        result, pull = call(self.jax.vjp, lambda x: f(x, *arguments[1:]), arguments[0])
        if not self.owns(result) or not self.jax.numpy.issubdtype(result.dtype, np.floating):
            return result, None
        return result, lambda weights: call(
            pull, weights.astype(result.dtype).reshape(result.shape)
        )[0]

    def plain(self, value: Any) -> Any:
        return np.asarray(value).astype(float) if self.owns(value) else value

    def owns(self, value: Any) -> bool:
        return isinstance(value, self.jax.Array)


def loaded() -> Iterator[NumPy]:
    """A function of a framework has imported it already, so none is imported here."""
    yield NumPy()
    if "torch" in sys.modules:
        yield PyTorch()
    if "jax" in sys.modules:
        yield Jax()
