"""What a tracer hands over: every operation that ran between two moments of a program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from derivations.graph.nodes import Node
from numeric.case import Array
from numeric.rounding import Precision

CALL = "<call>"  # in the place of a file's name, for the lines that call the user's code


@dataclass(frozen=True, eq=False)
class Place:
    """One operation in the user's source."""

    file: str
    line: int
    name: str = ""  # what its statement assigns to
    text: str = ""  # the operation itself
    final: bool = False  # its result is the value of the statement
    literal: bool = False  # an operand is a number written in the source
    in_place: bool = False  # as `+=` is

    def __str__(self) -> str:
        return f"{Path(self.file).name}, line {self.line}"


@dataclass(frozen=True)
class Gap:
    """A value that was computed from traced ones by code that the tracer cannot see into."""

    place: Place
    sources: tuple[Node, ...]


@dataclass(frozen=True)
class Recording:
    before: Mapping[str, Node]  # the program's variables, by the expressions that reach them
    after: Mapping[str, Node]
    operations: Sequence[Node]  # in the order in which they ran
    guards: Sequence[Node]  # these are 1 wherever the same branches are taken
    places: Mapping[Node, Place]
    aliases: Mapping[Node, Sequence[Place]]  # statements that only pass a value on, as `dz = da`
    values: Mapping[Node, Array]  # the real numbers of variables, and of the graph's leaves
    lost: Mapping[Node, Gap]
    hidden: Sequence[Gap]  # the same, where it is not known which values came of it
    precision: Precision  # the coarsest that was computed in
