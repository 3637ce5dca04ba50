"""The values that each input may take, and ways to draw them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from derivations.graph.nodes import Size
from derivations.graph.sizes import Pattern, Sizes, worked_out
from numeric.case import Array
from numeric.rounding import Precision

# Inputs of these kinds are data. Code need not give a gradient for them.
DATA = ("binary", "one-hot", "probabilities", "mask", "table", "statistic", "index", "held")
_NORMALISED = 2.0**-6  # how far from 1 the sum of probabilities may be, after rounding to 16 bits


@dataclass(frozen=True)
class Domain:
    """`kind` is "real", "positive", "unit", "near" (the example) or one of DATA."""

    kind: str = "real"
    axis: int = -1  # along which one-hot rows and probabilities sum to 1
    count: Size = None  # an index is less than this
    spare: tuple[int, ...] = ()  # further values of an index, such as ignore_index
    pairs: str = ""  # a table's columns repeat in "halves" or as "neighbours"


@dataclass(frozen=True, eq=False)
class Operand:
    example: np.ndarray
    pattern: Pattern
    precision: Precision | None  # None for whole numbers and truth values
    domain: Domain = field(default_factory=Domain)

    def shape(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(extent.at(sizes) for extent in self.pattern)


Operands = Mapping[str, Operand]


def shown_by(example: np.ndarray) -> Domain:
    """The structure of an example that is no accident: labels, probabilities or a mask."""
    if example.dtype.kind != "f" or not np.isfinite(example).all():
        return Domain("held")
    if example.size < 2 or example.min() == example.max() or example.min() < 0:
        return Domain()
    binary = bool(np.isin(example, (0, 1)).all())
    for axis in reversed(range(example.ndim)):
        if example.shape[axis] > 1 and (abs(example.sum(axis) - 1) < _NORMALISED).all():
            return Domain("one-hot" if binary else "probabilities", axis)
    return Domain("binary" if binary else "real")


def reals(family: str, shape: tuple[int, ...], scale: float, rng: np.random.Generator) -> Array:
    normal = rng.standard_normal(shape)
    match family:
        case "whole":  # ties, zeros and kinks
            return np.asarray(rng.integers(-2, 3, shape) * 1.0)
        case "flat":
            return np.array(np.broadcast_to(normal[..., :1] if shape else normal, shape))
        case "offset":
            return normal + scale
        case "positive":
            return np.asarray(rng.uniform(0.5, 2, shape))
        case "ones":
            return np.ones(shape)
        case "sparse" if shape and normal.size:
            # Zeros add no rounding, so one term at either end of a long axis still shows.
            axis = int(np.argmax(shape))
            kept = np.isin(np.arange(shape[axis]), (0, shape[axis] - 1))
            sizable = scale * (normal + 2 * np.sign(normal))
            return np.asarray(sizable * _along(kept, axis, len(shape)) + 0.0)
    return np.asarray(normal * scale)


def _along(vector: np.ndarray, axis: int, rank: int) -> np.ndarray:
    return vector.reshape([-1 if k == axis else 1 for k in range(rank)])


def tiled(example: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if not shape or shape == example.shape:
        return example
    return example[
        np.ix_(*(np.arange(n) % old for n, old in zip(shape, example.shape, strict=True)))
    ]


def drawn(
    operand: Operand, sizes: Sizes, family: str, scale: float, rng: np.random.Generator
) -> np.ndarray:
    shape, domain, example = operand.shape(sizes), operand.domain, operand.example
    values: Any
    match domain.kind:
        case "held":
            values = np.array(tiled(example, shape))
            if family == "repeats" and example.dtype.kind in "iu" and values.size > 1:
                values.flat[1] = values.flat[0]  # a neighbour's value keeps sorted indices sorted
        case "index":
            values = rng.integers(0, max(worked_out(domain.count, sizes), 1), shape)
            if values.size > 1:
                values.flat[-1] = worked_out(domain.count, sizes) - 1
                values.flat[0] = values.flat[-1] if family == "whole" else values.flat[0]
                for spare in domain.spare if family != "sparse" else ():
                    values[(rng.random(shape) < 0.25) & (values != values.flat[-1])] = spare
            values = values.astype(example.dtype)
        case "binary" | "mask" if domain.kind == "binary" or operand.precision is None:
            values = (rng.random(shape) < 0.6).astype(example.dtype)
            if shape and domain.kind == "mask":
                values[..., 0] = 1  # a row with nothing left has no softmax
        case "one-hot" | "probabilities":
            values = rng.random(shape) + 0.01
        case _ if domain.kind == "near" or family == "like":
            values = tiled(example, shape) * rng.uniform(0.7, 1.3, shape)
            values = values if domain.kind == "near" else values + _spread(example, shape, rng)
        case _:
            values = reals(family, shape, scale, rng)
    return conformed(operand, np.asarray(values), sizes)


def _spread(example: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    return np.asarray(rng.standard_normal(shape) * (example.std() if example.size else 0))


def conformed(operand: Operand, values: np.ndarray, sizes: Sizes) -> np.ndarray:
    """The nearest array that is in the operand's domain and of its type."""
    domain = operand.domain
    if domain.count is not None:
        count = max(worked_out(domain.count, sizes), 1)
        return np.where(values >= count, values % count, values).astype(values.dtype)
    if operand.precision is None:
        return values
    match domain.kind:
        case "positive":
            values = np.where(values == 0, 1, abs(values))
        case "unit":
            values = np.where((values > 0) & (values < 1), values, 0.5 + 0.45 * np.sin(values))
        case "one-hot":
            winners = np.expand_dims(values.argmax(domain.axis), domain.axis)
            places = np.arange(values.shape[domain.axis])
            values = (winners == _along(places, domain.axis % values.ndim, values.ndim)) * 1.0
        case "probabilities":
            # Sixty-fourths are exact in every type, so the sum is exactly 1.
            ends = np.cumsum(abs(values) + 2.0**-20, domain.axis)
            ends = np.rint(64 * ends / ends.max(domain.axis, keepdims=True)) / 64
            values = np.diff(ends, axis=domain.axis, prepend=0)
        case "table":
            values = np.where(abs(values) <= 1, values, np.sin(values))
            if domain.pairs == "halves":
                values = np.tile(values[..., : values.shape[-1] // 2], 2)
            elif domain.pairs:
                values = np.repeat(values[..., ::2], 2, -1)
    return representable(values, operand.precision)


def representable(values: Array, precision: Precision) -> Array:
    """Rounded, with no subnormal numbers, which some hardware reads as 0."""
    limited = np.clip(values, -precision.largest, precision.largest)
    rounded = precision.round(np.where(np.isinf(values), values, limited))
    return np.where(abs(rounded) < 2.0**precision.min_exponent, 0.0, rounded)
