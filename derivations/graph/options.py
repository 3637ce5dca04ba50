"""What a built-in layer's record is given: descriptions of arrays, and checked options."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from derivations.errors import InputError, unknown_name

_LARGEST = 2**31


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    real: bool = True  # or it holds whole numbers or truth values
    eps: float = 2.0**-52  # the machine epsilon of the type that PyTorch computes it in

    @property
    def rank(self) -> int:
        return len(self.shape)


class Variant:
    """A near neighbour of a layer, which code may compute by mistake or by convention."""

    def __init__(self, **options: Any) -> None:
        ((name, value),) = options.items() or [("", None)]
        self.options = options
        self.code, self.description = "other-option", f"it computes the layer with {name}={value!r}"
        self.edits: tuple[tuple[str, str], ...] = ()

    @classmethod
    def edit(cls, code: str, description: str, *edits: tuple[str, str]) -> "Variant":
        """One that no option gives. Each edit is a pattern in the formula, and its replacement."""
        variant = cls()
        variant.code, variant.description, variant.edits = code, description, edits
        return variant

    def edited(self, text: str) -> str:
        for pattern, replacement in self.edits:
            text = re.sub(pattern, replacement, text)
        return text


def whole(name: str, value: Any, least: int | None = 1) -> int:
    low = 1 - _LARGEST if least is None else least
    if not isinstance(value, Integral) or not low <= int(value) < _LARGEST:
        bound = "" if least is None else f", {least} or more"
        raise InputError(f"{name} must be a whole number{bound}, not {value!r}.")
    return int(value)


def pair(name: str, value: Any, least: int = 1) -> tuple[int, int]:
    """For the height and the width, which one number sets alike."""
    values = list(value) if isinstance(value, tuple | list) else [value]
    if len(values) not in (1, 2):
        raise InputError(f"{name} must be one whole number or two, not {value!r}.")
    return whole(name, values[0], least), whole(name, values[-1], least)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if not low <= float(value) <= high:
        bound = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be {bound}, not {value!r}.")
    return float(value)


def choice(name: str, value: Any, known: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise unknown_name(name, value, known)
    return value


def axis_of(tensor: Tensor, dim: Any) -> int:
    if not -tensor.rank <= whole("dim", dim, None) < tensor.rank:
        raise InputError(f"dim={dim} is no axis of an input of shape {tensor.shape}.")
    return int(dim) % tensor.rank
