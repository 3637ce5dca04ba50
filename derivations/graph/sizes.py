"""Arithmetic on sizes and positions, which is exact."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from derivations.errors import InputError
from derivations.graph.nodes import Size

Sizes = Mapping[str, int]  # by the name of the axis


class Quotient(sp.Function):  # type: ignore[misc]
    """a // b. SymPy's floor(a/b) would be worked out in fractions."""

    is_integer = True
    precedence = 45  # for printing: between a sum's and a product's

    @classmethod
    def eval(cls, a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
        if b == 1:
            return a
        return sp.Integer(int(a) // int(b)) if a.is_Integer and b.is_Integer else None


def size_of(axis: str) -> sp.Symbol:
    return sp.Symbol(axis, integer=True, positive=True)


def worked_out(size: Size, known: Mapping[str, Any]) -> Any:
    """The value of an expression in sizes, and in positions if `known` has arrays for them."""
    if type(size) is sp.Symbol:
        return known[size.name]
    if isinstance(size, int) or size.is_Integer:
        return int(size)
    parts = [worked_out(part, known) for part in size.args]
    if isinstance(size, Quotient):
        return parts[0] // parts[1]
    if isinstance(size, sp.Min):
        return reduce(np.minimum, parts)
    if size.is_Pow:
        return parts[0] ** parts[1]
    return sum(parts) if size.is_Add else math.prod(parts)


@dataclass(frozen=True)
class Extent:
    """The length of one axis of an input: a multiple of a named size, or a fixed number."""

    factor: int
    axis: str | None = None

    def __str__(self) -> str:
        if self.axis is None:
            return str(self.factor)
        return self.axis if self.factor == 1 else f"{self.factor}*{self.axis}"

    def at(self, sizes: Sizes) -> int:
        return self.factor * (sizes[self.axis] if self.axis else 1)


Pattern = tuple[Extent, ...]


def fitted(patterns: Mapping[str, Pattern], shapes: Mapping[str, tuple[int, ...]]) -> Sizes:
    """The sizes at which the inputs have these shapes."""
    sizes: dict[str, int] = {}
    sources: dict[str, str] = {}
    for name, pattern in patterns.items():
        shape = shapes[name]
        for extent, length in zip(pattern, shape, strict=False):
            if extent.axis and extent.axis not in sizes:
                sizes[extent.axis], sources[extent.axis] = length // extent.factor, name
        if len(shape) != len(pattern) or shape != tuple(extent.at(sizes) for extent in pattern):
            known = [
                f"{axis} = {sizes[axis]} from {sources[axis]}"
                for axis in dict.fromkeys(extent.axis for extent in pattern)
                if axis and sources.get(axis, name) != name
            ]
            given = f", with {' and '.join(known)}" if known else ""
            raise InputError(
                f"{name} has shape {shape}, but must be ({', '.join(map(str, pattern))}){given}. "
                "Check the order and the shapes of the inputs."
            )
    return sizes
