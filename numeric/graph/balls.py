"""One entry of a graph's output or gradient in Arb, by forward-mode differentiation.

It reads the forward graph alone, and never the reverse pass or a stable form. Only the entries
that the answer depends on are worked out, so one row of a large tensor costs only that row.
"""

import itertools
import math
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from derivations.graph.nodes import (
    Broadcast,
    Constant,
    Contract,
    Graph,
    Index,
    Input,
    Join,
    Map,
    Max,
    Node,
    Reshape,
    Scatter,
    Stop,
    Sum,
    Take,
    Transpose,
    slot,
)
from derivations.graph.sizes import Sizes
from numeric.arb_precision import working_precision
from numeric.case import Array
from numeric.enclosure.balls import ZERO, Dual, ball_function, hull
from numeric.graph.interpreter import flat_places, run, shape_at
from numeric.graph.plain import Plain, value_of

MAX_WORK = 400_000  # reads of an entry, which take a few seconds in all
_BITS = 320
_NUDGE = 2.0**-100  # the step of the difference that gives a second derivative

Entry = tuple[int, ...]
Arrays = Mapping[str, Array]
Reading = Generator[tuple[Node, Entry], Dual, Dual]


class TooMuchWork(Exception):
    """The entry depends on more than MAX_WORK others."""


def dual_at(
    graph: Graph, arrays: Arrays, sizes: Sizes, output: str, entry: Entry, direction: Arrays
) -> Dual:
    """One entry and its derivative along `direction`, at the caller's working precision."""
    return _Forward(graph, arrays, sizes, direction).at(graph.outputs[output], entry)


def output_ball(graph: Graph, arrays: Arrays, sizes: Sizes, output: str, entry: Entry) -> arb:
    with working_precision(_BITS):
        return dual_at(graph, arrays, sizes, output, entry, {}).value


def slope_ball(
    graph: Graph,
    arrays: Arrays,
    sizes: Sizes,
    upstream: Arrays,
    direction: Arrays,
    second: Arrays | None = None,
) -> arb:
    """The derivative of sum(upstream * output) along `direction`, and then along `second`.

    At a kink the ball spans the slopes on both sides.
    """
    reached = run(graph, _Reach(direction), arrays, sizes)
    terms = [
        (graph.outputs[name], tuple(entry), float(weights[tuple(entry)]))
        for name, weights in upstream.items()
        for entry in np.argwhere(np.isnan(reached[graph.outputs[name]]) & (weights != 0))[
            : MAX_WORK + 1
        ].tolist()
    ]

    def slope(forward: _Forward) -> arb:
        return sum((forward.at(node, entry).slope * w for node, entry, w in terms), ZERO)

    with working_precision(_BITS):
        here = _Forward(graph, arrays, sizes, direction)
        if second is None:
            return slope(here)
        sides = [slope(here.nudged(second, step)) for step in (_NUDGE, -_NUDGE)]
        return (sides[0] - sides[1]) / (2 * _NUDGE)


class _Reach(Plain):
    """Makes NaN of every entry that the direction can move."""

    def __init__(self, direction: Arrays) -> None:
        self.direction = direction

    def given(self, name: str, array: Array) -> Array:
        return np.where(self.direction.get(name, 0) != 0, np.nan, array)

    def map(self, op: Map, operands: Sequence[Array], shape: tuple[int, ...]) -> Array:
        moved = sum(map(np.isnan, operands))
        return np.where(moved, np.nan, super().map(op, operands, shape))

    def stopped(self, op: Stop, x: Array) -> Array:
        return np.nan_to_num(x)


def _ball(number: float) -> arb:
    """An infinite mask becomes a number beyond every type, since Arb knows nothing of inf - x."""
    return arb(math.copysign(1, number)) * arb(2) ** 4000 if math.isinf(number) else arb(number)


@cache
def _along(expr: sp.Expr, count: int, k: int) -> Callable[..., Dual]:
    """The expression as a function of operand k and then the others."""
    return ball_function(expr, slot(k), *(slot(j) for j in range(count) if j != k))


class _Forward:
    def __init__(self, graph: Graph, arrays: Arrays, sizes: Sizes, direction: Arrays) -> None:
        self.graph, self.arrays, self.sizes, self.direction = graph, arrays, sizes, direction
        self.names = {node: name for name, node in graph.inputs.items()}
        self.known: dict[tuple[Node, Entry], Dual] = {}
        self.shape = cache(lambda node: shape_at(node, sizes))
        self.table = cache(self._table)
        self.work = 0
        self.offset: dict[str, Array] = {}
        self.base = self  # where a value with no gradient is taken

    def nudged(self, offset: Arrays, step: float) -> "_Forward":
        other = _Forward(self.graph, self.arrays, self.sizes, self.direction)
        other.offset, other.base = {name: x * step for name, x in offset.items()}, self
        return other

    def at(self, node: Node, entry: Entry) -> Dual:
        """Each `read` asks for the entries that it needs, and is resumed with them."""
        stack: list[tuple[tuple[Node, Entry], Reading]] = []
        key: tuple[Node, Entry] | None = (node, entry)
        answer: Any = None
        while True:
            if key is not None:
                self.work += 1
                if self.work > MAX_WORK:
                    raise TooMuchWork
                if (answer := self.known.get(key)) is None:
                    stack.append((key, self.read(*key)))
            if not stack:
                return answer  # type: ignore[no-any-return]
            try:
                key = stack[-1][1].send(answer)
            except StopIteration as finished:
                answer = self.known[stack.pop()[0]] = finished.value
                key = None

    def _table(self, node: Node) -> Any:
        """The whole numbers that a node needs, which NumPy has exactly."""
        if isinstance(node.op, Index):
            return value_of(node, self.graph, self.arrays, self.sizes)
        if isinstance(node.op, Join):
            return np.cumsum([0, *(math.prod(self.shape(each)) for each in node.operands)])
        indices = [
            value_of(each, self.graph, self.arrays, self.sizes) for each in node.operands[1:]
        ]
        many, one = (node, node.operands[0]) if node.op == Take() else (node.operands[0], node)
        return np.broadcast_to(flat_places(indices, one, self.sizes), self.shape(many))

    def unravelled(self, node: Node, place: Any) -> Entry:
        entry = []
        for size in reversed(self.shape(node)):
            place, rest = divmod(int(place), size)
            entry.append(rest)
        return tuple(reversed(entry))

    def ravelled(self, node: Node, entry: Entry) -> int:
        place = 0
        for size, index in zip(self.shape(node), entry, strict=True):
            place = place * size + index
        return place

    def within(self, operand: Node, entry: Entry) -> Entry:
        """The entry of an operand that is broadcast."""
        shape = self.shape(operand)
        return tuple(
            k if n > 1 else 0 for k, n in zip(entry[len(entry) - len(shape) :], shape, strict=True)
        )

    def terms(self, node: Node, entry: Entry) -> Iterable[Entry]:
        """The entries of the operand that go into one entry of a reduction."""
        operand = node.operands[0]
        if isinstance(node.op, Sum | Max):
            axes = enumerate(zip(entry, self.shape(operand), strict=True))
            return itertools.product(
                *(range(n) if a in node.op.axes else [k] for a, (k, n) in axes)
            )
        return map(tuple, np.argwhere(self.table(node) == self.ravelled(node, entry)).tolist())

    def read(self, node: Node, entry: Entry) -> Reading:
        operand = node.operands[0] if node.operands else node
        match node.op:
            case Input():
                name = self.names[node]
                value = _ball(float(self.arrays[name][entry]))
                if name in self.offset:
                    value += float(self.offset[name][entry])
                moves = name in self.direction
                return Dual(value, arb(float(self.direction[name][entry])) if moves else ZERO)
            case Constant(value):
                return Dual(_ball(float(value[entry])), ZERO)
            case Index():
                return Dual(arb(float(self.table(node)[entry])), ZERO)
            case Map(expr):
                duals = []
                for each in node.operands:
                    duals.append((yield each, self.within(each, entry)))
                return _applied(expr, duals)
            case Sum() | Scatter() | Max():
                duals = []
                for term in self.terms(node, entry):
                    duals.append((yield operand, term))
                return _largest(duals) if isinstance(node.op, Max) else _total(duals)
            case Contract():
                return (yield from self.contracted(node, node.op, entry))
            case Stop():
                held = (yield operand, entry) if self.base is self else self.base.at(operand, entry)
                return Dual(held.value, ZERO)
            case Transpose(axes):
                return (yield operand, tuple(entry[axes.index(k)] for k in range(len(axes))))
            case Reshape():
                return (yield operand, self.unravelled(operand, self.ravelled(node, entry)))
            case Broadcast():
                return (yield operand, self.within(operand, entry))
            case Take() if (place := self.table(node)[entry]) >= 0:
                return (yield operand, self.unravelled(operand, place))
            case Take():
                return Dual(ZERO, ZERO)
            case Join():
                starts = self.table(node)
                k = int(np.searchsorted(starts, entry[0], "right")) - 1
                part = node.operands[k]
                return (yield part, self.unravelled(part, entry[0] - starts[k]))
        raise AssertionError(f"{node.op} belongs to a reverse pass.")

    def contracted(self, node: Node, op: Contract, entry: Entry) -> Reading:
        left, right = node.operands
        inner = {k: n for k, n in zip(op.left, self.shape(left), strict=True) if k not in op.result}
        at = dict(zip(op.result, entry, strict=True))
        value = slope = ZERO
        for term in itertools.product(*map(range, inner.values())):
            at.update(zip(inner, term, strict=True))
            a = yield left, tuple(at[k] for k in op.left)
            b = yield right, tuple(at[k] for k in op.right)
            value += a.value * b.value
            slope += a.slope * b.value + a.value * b.slope
        return Dual(value, slope)


def _applied(expr: sp.Expr, operands: list[Dual]) -> Dual:
    if not operands:
        return Dual(ball_function(expr)().value, ZERO)
    values = [each.value for each in operands]
    moving = [k for k, each in enumerate(operands) if not each.slope.is_zero()]
    slope = ZERO
    for k in moving or [0]:
        result = _along(expr, len(values), k)(values[k], *values[:k], *values[k + 1 :])
        if moving:
            slope += result.slope * operands[k].slope
    return Dual(result.value, slope)


def _total(terms: list[Dual]) -> Dual:
    return Dual(sum((t.value for t in terms), ZERO), sum((t.slope for t in terms), ZERO))


def _largest(terms: list[Dual]) -> Dual:
    top = reduce(arb.max, (term.value for term in terms))
    return Dual(top, hull(term.slope for term in terms if not term.value < top))
