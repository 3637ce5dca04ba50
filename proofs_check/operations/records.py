"""An input to an operation, the answer to it, and the two sides that are compared."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from derivations.graph.nodes import Graph
from derivations.graph.sizes import Sizes
from numeric.case import Array
from numeric.rounding import Precision
from proofs_check.conformance.records import Mismatch
from proofs_check.conformance.subject import CandidateError

LAYOUTS = ("transposed", "gapped", "expanded")


def grad(name: str) -> str:
    return f"grad({name})"


def grad2(name: str) -> str:
    """The gradient of the gradients, each weighted by an upstream gradient of its own."""
    return f"grad2({name})"


def upstream(name: str) -> str:
    return f"upstream({name})"


def output_names(count: int) -> list[str]:
    return ["output"] if count == 1 else [f"output[{k}]" for k in range(count)]


@dataclass(frozen=True, eq=False)
class Case:
    inputs: Mapping[str, np.ndarray]  # floating-point ones are held in float64
    sizes: Sizes = field(default_factory=dict)
    upstream: Mapping[str, Array] = field(default_factory=dict)  # by the tensor that each weights
    layouts: Mapping[str, str] = field(default_factory=dict)  # of what is not contiguous

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """By the names of a derived graph's inputs."""
        return {**self.inputs, **{upstream(name): x for name, x in self.upstream.items()}}

    @property
    def entries(self) -> int:
        return sum(array.size for array in self.arrays.values())


@dataclass(frozen=True, eq=False)
class Counterexample(Case):
    """A case, with the worst entry of each tensor that is off on it."""

    mismatches: tuple[Mismatch, ...] = ()

    @classmethod
    def of(cls, case: Case, mismatches: tuple[Mismatch, ...] = ()) -> "Counterexample":
        return cls(case.inputs, case.sizes, case.upstream, case.layouts, mismatches)


@dataclass(frozen=True)
class Answer:
    tensors: Mapping[str, Array]  # the outputs and the gradients that the code gave
    types: Mapping[str, Precision]  # of each of those
    changed: tuple[str, ...] = ()  # the caller's arrays that it wrote to
    unweighted: tuple[str, ...] = ()  # outputs that it declares to have no gradient


class Refusal(CandidateError):
    """The forward pass raised, which may only mean that it is not meant for this input."""


class Outside(Exception):
    """The definition has no graph for this input."""


class Oversized(Outside):
    """Its graph has too many nodes, as a Python loop over a long axis gives."""


class Code(Protocol):
    """What is checked."""

    @property
    def shares_upstream(self) -> bool:
        """Whether its framework hands one upstream gradient to several operations."""

    def answer(self, case: Case) -> Answer:
        """Raises CandidateError. It never hands the case's own arrays to foreign code."""


class Definition(Protocol):
    """What it is checked against."""

    @property
    def own(self) -> bool:
        """Whether it is the code's own forward pass."""

    def graph(self, case: Case, limit: int | None = None) -> Graph:
        """The forward pass, with outputs named by `output_names`. `limit` is on its nodes."""

    def doubt(self, case: Case) -> str | None:
        """Why the graph may not be what the user means, near this input."""

    def variants(self) -> Iterator[tuple[str, str, "Definition"]]:
        """Its known neighbours, each with a code and a description."""
