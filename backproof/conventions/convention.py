"""The record that describes a way of calling, and one layout out of those that it allows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from derivations.errors import InputError, unknown_name
from numeric.objective import Objective

CHOICES = {
    "packing": ("list", "flat", "dict", "separate", "pairs"),
    "ones": ("no", "yes"),
    "bias": ("first", "last", "apart"),
    "orientation": ("out-in", "in-out"),
    "samples": ("rows", "columns"),
    "label_shape": ("vector", "matrix"),
    "labels": ("one-hot", "from-0", "from-1"),
    "order": ("C", "F"),
}
STYLES = ("function", "stages", "object")
ARGUMENTS = ("weights", "X", "Y", "lam", "inputs", "hidden", "outputs", "sizes", "shapes", "m")

BINARY = "0 or 1"  # what class numbers from 0 are with one output

Choice = str | tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    packing: str
    ones: str
    bias: str
    orientation: str
    samples: str
    label_shape: str
    labels: str
    order: str

    def __str__(self) -> str:
        packing = {
            "flat": f"one flat vector in {self.order} order",
            "separate": "separate arguments",
            "pairs": "a list of pairs",
        }.get(self.packing, f"a {self.packing}")
        bias = "apart" if self.bias == "apart" else self.bias + " in each matrix"
        labels = self.labels.replace("from-", "from ")
        if self.labels != "one-hot" and self.label_shape == "matrix":
            labels += " as (m, 1)" if self.samples == "rows" else " as (1, m)"
        return (
            f"weights {'in' if self.packing != 'separate' else 'as'} {packing}, shaped "
            f"({self.orientation.replace('-', ', ')}), biases {bias}; samples as {self.samples}"
            f"{', with their 1 attached' if self.ones == 'yes' else ''}; labels {labels}"
        )


@dataclass(frozen=True, kw_only=True)
class Convention:
    """How code is called, and how it lays out its arrays. The defaults are the native layout.

    A layout field takes one value, or a tuple of values to choose among by what the code returns.

    packing: the weights come as a "list", one "flat" vector, a "dict" (W1, b1, ...), "separate"
        arguments, or a list of (W, b) "pairs".
    order: "C" or "F", in which each matrix is flattened.
    bias: "first" or "last" in each matrix, or "apart", after its matrix.
    orientation: a matrix is "out-in" or "in-out".
    samples: they are the "rows" or the "columns" of X and Y.
    ones: "yes" if X comes with the bias's 1 attached.
    labels: "one-hot" (or any matrix of targets), or class numbers "from-0" or "from-1".
    label_shape: class numbers come as a "vector", or as a "matrix" such as (m, 1).
    style: "function", "stages" (forward, cost and backward), or "object", which holds its weights.
    arguments: a function's, in order, such as "X, Y, weights, lam". None infers them.
    objectives: those that the code may compute.
    depth, outputs, sizes: the only number of weight matrices, K or widths to try. None infers it.
    """

    packing: Choice = "list"
    order: Choice = "C"
    bias: Choice = "first"
    orientation: Choice = "out-in"
    samples: Choice = "rows"
    ones: Choice = "no"
    labels: Choice = "one-hot"
    label_shape: Choice = "vector"
    style: str = "function"
    arguments: str | None = None
    objectives: tuple[Objective, ...] = field(default=(Objective(),))
    depth: int | None = None
    outputs: int | None = None
    sizes: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        for name, known in CHOICES.items():
            for value in _alternatives(getattr(self, name)) or [()]:
                if value not in known:
                    raise unknown_name(name, value, known)
        if self.style not in STYLES:
            raise unknown_name("style", self.style, STYLES)
        if not isinstance(self.arguments, str | None):
            raise InputError('arguments must be a string such as "X, Y, weights, lam".')
        for role in roles(self):
            if role not in ARGUMENTS:
                raise unknown_name("argument", role, ARGUMENTS)
        if self.arguments is not None and not {"weights", "X", "Y"} <= set(roles(self)):
            raise InputError(f"arguments must name weights, X and Y, but is {self.arguments!r}.")
        objectives = _alternatives(self.objectives)
        if not objectives or not all(isinstance(o, Objective) for o in objectives):
            raise InputError("objectives must be a tuple of one or more backproof.Objective.")
        object.__setattr__(self, "objectives", objectives)
        if self.sizes is not None:
            object.__setattr__(self, "sizes", _alternatives(self.sizes))
            if len(self.sizes) < 2:
                raise InputError("sizes must list the widths from input to output, two or more.")
        for count in (self.depth, self.outputs, *(self.sizes or ())):
            if count is not None and (not isinstance(count, int) or count < 1):
                raise InputError(
                    f"depth, outputs and sizes take whole numbers from 1, not {count!r}."
                )


def _alternatives(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def roles(convention: Convention) -> tuple[str, ...]:
    return tuple((convention.arguments or "").replace(",", " ").split())


def open_choices(convention: Convention) -> list[str]:
    return [name for name in CHOICES if len(_alternatives(getattr(convention, name))) > 1]


def layouts(convention: Convention) -> Iterator[Layout]:
    """Every distinct layout that `convention` allows, the most usual first."""
    options = [_alternatives(getattr(convention, name)) for name in CHOICES]
    usual = Layout(*(values[0] for values in options))
    for layout in (Layout(*values) for values in product(*options)):
        if layout.labels != "one-hot" or layout.label_shape == usual.label_shape:
            yield layout
