"""Turns native arrays into a layout, as source text, and reads a gradient back from it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from backproof.adapters.calling import read_array
from backproof.conventions.convention import BINARY, Layout
from numeric.case import Array
from proofs_check.conformance.subject import CandidateError


def names(layout: Layout, depth: int) -> list[str]:
    """The usual names of the arrays that `weight_sources` gives."""
    stems = ("W", "b") if layout.bias == "apart" else ("Theta",)
    return [f"{stem}{layer + 1}" for layer in range(depth) for stem in stems]


def weight_sources(layout: Layout, depth: int) -> list[str]:
    """An expression in `thetas` for each matrix, and after it for its biases if they are apart."""
    turn = ".T" if layout.orientation == "in-out" else ""
    forms = {
        "first": ["{}" + turn],
        "last": ["np.roll({}, -1, axis=1)" + turn],
        "apart": ["{}[:, 1:]" + turn, "{}[:, 0]" if layout.samples == "rows" else "{}[:, :1]"],
    }[layout.bias]
    return [form.format(f"thetas[{layer}]") for layer in range(depth) for form in forms]


def packed(layout: Layout, depth: int) -> tuple[str, dict[str, str]]:
    """The line that makes `W`, and by name the expressions for the arrays in it."""
    sources, keys = weight_sources(layout, depth), names(layout, depth)
    if layout.packing == "flat":
        parts = [f"{source}.ravel({layout.order!r})" for source in sources]
        return _listed("W = np.concatenate([", parts, "])"), {"weights": "W"}
    parts = [f"{source}.copy()" for source in sources]
    if layout.packing == "dict":
        parts = [f"{key!r}: {part}" for key, part in zip(keys, parts, strict=True)]
        return _listed("W = {", parts, "}"), {key: f"W[{key!r}]" for key in keys}
    if layout.packing == "pairs" and layout.bias == "apart":
        parts = [f"({a}, {b})" for a, b in zip(parts[::2], parts[1::2], strict=True)]
        places = {key: f"W[{i // 2}][{i % 2}]" for i, key in enumerate(keys)}
        return _listed("W = [", parts, "]"), places
    return _listed("W = [", parts, "]"), {key: f"W[{i}]" for i, key in enumerate(keys)}


def _listed(opening: str, parts: list[str], closing: str) -> str:
    line = opening + ", ".join(parts) + closing
    return line if len(line) < 80 else opening + f",\n{' ' * len(opening)}".join(parts) + closing


def data_line(layout: Layout) -> str:
    """The line that makes `x` and `y`."""
    turn = ".T" if layout.samples == "columns" else ""
    x = "X"
    if layout.ones == "yes":
        x = f"np.insert(X, {'X.shape[1]' if layout.bias == 'last' else 0}, 1, axis=1)"
    if layout.labels == "one-hot":
        y = f"Y{turn}.copy()"
    else:
        y = "Y[:, 0].copy()" if layout.labels == BINARY else "Y.argmax(axis=1)"
        y += f"[:, None]{turn}" if layout.label_shape == "matrix" else ""
        y += " + 1" if layout.labels == "from-1" else ""
    return f"x, y = {x}{turn}.copy(), {y}"


def leaves(value: Any) -> list[Any]:
    """The arrays within nested lists. A list of plain numbers, or of their rows, is one array."""
    if not isinstance(value, list | tuple) or _is_plain(value):
        return [value]
    return [leaf for item in value for leaf in leaves(item)]


def numeric_leaves(value: Any) -> list[Array]:
    """The arrays and numbers within lists and dicts, whatever else those hold."""
    if isinstance(value, Mapping):
        return [leaf for item in value.values() for leaf in numeric_leaves(item)]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return numeric_leaves(list(value.flat))
    if isinstance(value, tuple) or (isinstance(value, list) and not (value and _is_plain(value))):
        return [leaf for item in value for leaf in numeric_leaves(item)]
    with suppress(ValueError, TypeError):
        if (array := np.asanyarray(value)).dtype.kind in "iuf" and array.size:
            return [array]
    return []


def _is_plain(value: Sequence[Any]) -> bool:
    first = value[0] if value else 0
    first = first[0] if isinstance(first, list) and first else first
    return isinstance(first, int | float)


def gradient_arrays(value: Any, keys: Sequence[str]) -> list[Any]:
    """The arrays of a gradient, in the order of the weights that are named `keys`."""
    if not isinstance(value, Mapping):
        ragged = isinstance(value, np.ndarray) and value.dtype == object
        return leaves(list(value) if ragged else value)
    found = {_stem(str(key)): item for key, item in value.items()}
    found |= {_stem(key): value[key] for key in keys if key in value and f"d{key}" not in value}
    found |= {_stem(key): value[f"d{key}"] for key in keys if f"d{key}" in value}
    for key in keys:
        if _stem(key) not in found:
            raise CandidateError(f"Wrong shape: the gradient has no entry for {key}.")
    return [found[_stem(key)] for key in keys]


def _stem(key: str) -> str:
    return re.sub(r"^d(?:[jl]_?d)?|grad(?:ient)?|nabla|[\W_]", "", key.lower())


def check_shapes(arrays: Sequence[Any], weights: Sequence[Any], keys: Sequence[str]) -> None:
    """Refuse a gradient that would broadcast against its weights, as (n,) does against (n, 1)."""
    if len(arrays) != len(weights):
        return  # one flat vector
    for key, array, weight in zip(keys, arrays, weights, strict=True):
        got, due = np.shape(array), np.shape(weight)
        if np.prod(np.broadcast_shapes(got, due)) != np.size(weight):
            raise CandidateError(f"Wrong shape: the gradient of {key} has shape {got}, not {due}.")


def native_gradient(
    arrays: Sequence[Any], keys: Sequence[str], layout: Layout, thetas: Sequence[Array]
) -> tuple[Array, ...]:
    """A gradient in the native layout. It must be laid out as the weights are."""
    apart, turned = layout.bias == "apart", layout.orientation == "in-out"
    shapes: list[tuple[int, ...]] = []
    for rows, columns in (theta.shape for theta in thetas):
        matrix = (rows, columns - apart)[:: -1 if turned else 1]
        shapes += [matrix, (rows,)] if apart else [matrix]
    parts = [read_array(array, "The gradient") for array in arrays]
    sizes = [int(np.prod(shape)) for shape in shapes]
    if len(parts) == 1 and layout.packing != "dict" and parts[0].squeeze().ndim <= 1:
        if parts[0].size != sum(sizes):
            raise CandidateError(
                f"Wrong shape: the gradient has {parts[0].size} entries for {sum(sizes)} weights."
            )
        order: Any = layout.order
        pieces = zip(np.split(parts[0].ravel(), np.cumsum(sizes)[:-1]), shapes, strict=True)
        parts = [piece.reshape(shape, order=order) for piece, shape in pieces]
    if len(parts) != len(shapes):
        raise CandidateError(
            f"Wrong shape: the gradient has {len(parts)} arrays, and the weights {len(shapes)}."
        )
    for key, part, shape in zip(keys, parts, shapes, strict=True):
        if part.squeeze().shape != tuple(n for n in shape if n != 1):
            raise CandidateError(
                f"Wrong shape: the gradient of {key} has shape {part.shape}, not {shape}."
            )
    parts = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
    matrices = [part.T if turned else part for part in parts[:: 1 + apart]]
    if apart:
        return tuple(np.column_stack(pair) for pair in zip(parts[1::2], matrices, strict=True))
    return tuple(np.roll(matrix, int(layout.bias == "last"), axis=1) for matrix in matrices)


def entry_name(layout: Layout, keys: Sequence[str], case_sizes: Sequence[int], *at: int) -> str:
    """The code's own name for the entry `at` = (layer, row, column) of the native weights."""
    layer, row, column = at
    apart = layout.bias == "apart"
    if apart and column == 0:
        return f"{keys[2 * layer + 1]}[{row}]"
    if layout.bias != "first":
        column = (column - 1) % (case_sizes[layer] + 1)
    index = [column, row] if layout.orientation == "in-out" else [row, column]
    return f"{keys[layer * (1 + apart)]}{index}"
