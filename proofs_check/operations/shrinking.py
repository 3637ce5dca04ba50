"""The moves that make a failing case smaller: by axis first, and then by value."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from derivations.graph.sizes import Sizes
from numeric.rounding import Precision
from proofs_check.conformance.shrink import awkwardness, minimised, plainer
from proofs_check.operations.domains import Operands, conformed, representable
from proofs_check.operations.records import Case
from proofs_check.operations.search import Axes

_MOST_ENTRIES = 40  # beyond this many numbers, they are not simplified one by one


def _cost(case: Case) -> tuple[int, int, float]:
    numbers = np.concatenate([*case.arrays.values()], axis=None).astype(float)
    plainness = awkwardness(np.nan_to_num(numbers[:10_000], posinf=0, neginf=0))
    return sum(x.size for x in case.inputs.values()), len(case.layouts), plainness


def _cropped(array: np.ndarray, shape: tuple[int, ...], from_end: bool) -> np.ndarray:
    """An axis that has to grow, as a convolution's output does, repeats."""
    for axis, (old, new) in enumerate(zip(array.shape, shape, strict=True)):
        array = array.take((np.arange(new) + (old - new if from_end else 0)) % old, axis)
    return array


@dataclass(frozen=True)
class Shrinker:
    operands: Operands
    free: Sequence[Axes]
    precision: Precision
    # The shapes of the upstream gradients for a case, or None if the definition has no such case.
    upstream_shapes: Callable[[Case], Mapping[str, tuple[int, ...]] | None]

    def shrunk(self, case: Case, fails: Callable[[Case], bool], calls: int) -> Case:
        moves = self.shorter_axes, self.contiguous, self.plainer_arrays, self.plainer_entries
        return minimised(case, moves, _cost, fails, calls)

    def resized(self, case: Case, sizes: Sizes, from_end: bool) -> Case | None:
        inputs = {
            name: conformed(x, _cropped(case.inputs[name], x.shape(sizes), from_end), sizes)
            for name, x in self.operands.items()
        }
        smaller = replace(case, inputs=inputs, sizes=sizes)
        if (shapes := self.upstream_shapes(smaller)) is None:
            return None
        if any(len(shapes[name]) != x.ndim for name, x in case.upstream.items()):
            return None  # the code squeezes its output
        upstream = {name: _cropped(x, shapes[name], from_end) for name, x in case.upstream.items()}
        return replace(smaller, upstream=upstream)

    def shorter_axes(self, case: Case) -> Iterator[Case]:
        for axes in sorted(self.free, key=lambda axes: -case.sizes[axes[0]]):
            now = case.sizes[axes[0]]
            lengths = {1, 2, 3, *(2**k + 1 for k in range(12)), *([now - 1] if now < 16 else [])}
            for length in sorted(n for n in lengths if 0 < n < now):
                for from_end in (False, True):
                    sizes = {**case.sizes, **dict.fromkeys(axes, length)}
                    if smaller := self.resized(case, sizes, from_end):
                        yield smaller

    def contiguous(self, case: Case) -> Iterator[Case]:
        yield replace(case, layouts={})
        for name in case.layouts:
            yield replace(case, layouts={k: v for k, v in case.layouts.items() if k != name})

    def _changes(self, case: Case) -> Iterator[tuple[np.ndarray, Callable[[np.ndarray], Case]]]:
        """Each array that may be simplified, and the case with another in its place."""
        for name, operand in self.operands.items():
            if operand.precision and operand.domain.kind not in ("held", "near"):

                def with_input(x: np.ndarray, name: str = name) -> Case:
                    plain = conformed(self.operands[name], x + 0.0, case.sizes)
                    return replace(case, inputs={**case.inputs, name: plain})

                yield case.inputs[name], with_input
        for name, array in case.upstream.items() if "expanded" not in case.layouts.values() else ():

            def with_upstream(x: np.ndarray, name: str = name) -> Case:
                plain = representable(x + 0.0, self.precision)
                return replace(case, upstream={**case.upstream, name: plain})

            yield array, with_upstream

    def plainer_arrays(self, case: Case) -> Iterator[Case]:
        for array, changed in self._changes(case):
            yield from map(changed, list(plainer(array))[:7])

    def plainer_entries(self, case: Case) -> Iterator[Case]:
        for array, changed in self._changes(case) if case.entries <= _MOST_ENTRIES else ():
            for entry in np.ndindex(array.shape):
                for value in dict.fromkeys((0.0, 1.0, float(np.round(array[entry])))):
                    other = np.array(array)
                    other[entry] = value
                    yield changed(other)
