"""The faults of tiles, chunks and scatters, in which a sum loses some of its terms."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from derivations.graph.nodes import Contract, Graph, Node, Scatter, Sum
from derivations.graph.sizes import Sizes
from numeric.graph.interpreter import flat_places, shape_at
from numeric.graph.plain import value_of
from proofs_check.operations.faults import Fault, Planted, at_output
from proofs_check.operations.judging import Judgement

_TILES = (8, 16, 32, 64, 128, 256, 512, 1024)

Kept = Callable[[np.ndarray, int], np.ndarray]  # from the positions along an axis, and their number
Change = Callable[[Node, Judgement], Node]


def _by_tile(t: int) -> Iterator[tuple[str, str, Kept]]:
    """In the words, "{}" stands for the axis."""
    remainder = f"what is left of {{}} after whole tiles of {t} is lost"
    yield "remainder-lost", remainder, lambda k, n: k < n // t * t
    yield "remainder-lost", remainder, lambda k, n: k < max(n // t, 1) * t
    last = f"only the last chunk of {{}} is counted, in chunks of {t}"
    yield "last-chunk-only", last, lambda k, n: k >= (n - 1) // t * t
    yield "first-chunk-only", f"only the first {t} of {{}} are counted", lambda k, n: k < t


def _masks(length: int) -> Iterator[tuple[str, str, Kept]]:
    yield "last-term-only", "only the last entry of {} is counted", lambda k, n: k == n - 1
    yield "first-term-only", "only the first entry of {} is counted", lambda k, n: k == 0
    yield "last-term-lost", "the last entry of {} is left out", lambda k, n: k < n - 1
    yield "first-term-lost", "the first entry of {} is left out", lambda k, n: k > 0
    for tile in _TILES:
        if tile < 2 * length:
            yield from _by_tile(tile)


def _axis_name(node: Node, axis: int, sizes: Sizes) -> str:
    if getattr(node.shape[axis], "is_Symbol", False):
        return str(node.shape[axis])
    length = shape_at(node, sizes)[axis]
    names = [name for name, size in sizes.items() if size == length]
    return names[0] if len(names) == 1 else "an axis"


def _times(node: Node, mask: np.ndarray) -> Node:
    product = node * mask
    return Node(product.op, product.operands, node.shape)  # which keeps a formula's symbols


def _masked(axis: int, kept: Kept, node: Node, j: Judgement) -> Node:
    length = shape_at(node, j.case.sizes)[axis]
    mask = kept(np.arange(length), length)
    return _times(node, mask.reshape([-1] + [1] * (node.rank - axis - 1)))


def _first_operand(change: Change, node: Node, j: Judgement) -> Node:
    return change(node.operands[0], j)


def _without_repeats(step: int, scatter: Node, j: Judgement) -> Node:
    """The terms of a scatter, less those that an earlier one, or with step -1 a later, replaces."""
    terms, sizes = scatter.operands[0], j.case.sizes
    shape = shape_at(terms, sizes)
    indices = [value_of(x, j.derived, j.case.arrays, sizes) for x in scatter.operands[1:]]
    places = np.broadcast_to(flat_places(indices, scatter, sizes), shape).ravel()
    order = np.arange(len(places))[::step]
    kept = np.zeros(len(places))
    kept[order[np.unique(places[order], return_index=True)[1]]] = 1
    return _times(terms, kept.reshape(shape))


def _sums(j: Judgement, tensor: str) -> list[Node]:
    """Those that the tensor needs, the last first."""
    needed = Graph(j.derived.inputs, {tensor: j.derived.outputs[tensor]})
    return [node for node in needed.nodes[::-1] if isinstance(node.op, Sum | Contract | Scatter)]


def _in_sum(tensor: str, number: int, terms: Change, j: Judgement) -> Planted:
    target = _sums(j, tensor)[number]

    def rewrite(old: Node, new: Node) -> Node:
        return Node(new.op, (terms(new, j), *new.operands[1:]), new.shape) if old is target else new

    return j.derived.rewritten(rewrite), j.case


def _summed_axes(node: Node) -> list[int]:
    if isinstance(node.op, Contract):
        return [axis for axis, label in enumerate(node.op.left) if label not in node.op.result]
    return list(node.op.axes if isinstance(node.op, Sum) else range(node.operands[0].rank))


def lost_terms(sample: Judgement, tensor: str) -> Iterator[Fault]:
    def along(node: Node, axis: int) -> Iterator[tuple[str, str, Change]]:
        name = _axis_name(node, axis, sample.case.sizes)
        for code, words, kept in _masks(shape_at(node, sample.case.sizes)[axis]):
            yield code, f"{{}} off because {words.format(name)}", partial(_masked, axis, kept)

    for number, node in enumerate(_sums(sample, tensor)):
        for step in (-1, 1) if isinstance(node.op, Scatter) else ():
            words = "{} off because terms at a repeated index overwrite each other, and do not add"
            plant = partial(_in_sum, tensor, number, partial(_without_repeats, step))
            yield Fault("repeats-overwritten", words, plant)
        for axis in _summed_axes(node):
            for code, words, change in along(node.operands[0], axis):
                terms = partial(_first_operand, change)
                yield Fault(code, words, partial(_in_sum, tensor, number, terms))
    result = sample.derived.outputs[tensor]
    for axis in range(result.rank):
        for code, words, change in along(result, axis):
            yield Fault(code, words, partial(at_output, tensor, change))
