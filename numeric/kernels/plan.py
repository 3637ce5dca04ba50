"""How one size of problem is cut into parts and blocks, and the run of the kernels over them.

The cut depends on the sizes alone, never on the number of threads, so neither do the results.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from numeric.case import LABEL_SUM_SLACK
from numeric.cores import thread_count
from numeric.kernels import threads
from numeric.kernels.joining import network_module, objective_module
from numeric.objective import Objective

Array = NDArray[Any]

# A block's matrices should stay in the second-level cache, but short rows waste the tiles.
_BLOCK_BYTES = 256 * 1024
_SHORTEST_BLOCK, _LONGEST_BLOCK = 64, 256
_IN_PLACE_BLOCK = 128
# A part must outweigh waking a thread (in multiply-adds) and adding its gradient (in samples).
_LEAST_PART_WORK, _LEAST_PART_SAMPLES = 250_000, 128
_WORK_PER_UNIT = 16


class Plan:
    """The compiled kernels and the sizes of their buffers, for one objective and one shape."""

    def __init__(
        self, objective: Objective, widths: Sequence[int], m: int, bits: int, folder: Path
    ) -> None:
        network = network_module(bits, folder)
        # A module for each hidden layer. They differ only in `activate`.
        modules = [
            objective_module(replace(objective, hidden=hidden, bias=True), bits, folder)
            for hidden in objective.activations(len(widths) - 1) or [Objective.hidden]
        ]
        # `run` fixes every argument's type, so Numba's dispatch on types can be skipped.
        self._accumulate, self._finish = (
            kernel.get_overload(kernel.signatures[0])
            for kernel in (network.accumulate, network.finish)
        )
        self._objective, self._m = objective, m
        self._dtype = np.dtype(network.real)
        self._data_weight = objective.data_weight(m, widths[-1])
        self._label_limits = _label_limits(objective, float(network.LARGEST))

        self._layers: list[tuple[slice, tuple[int, int]]] = []
        self._size = 0
        for fan_in, units in pairwise(widths):
            start, self._size = self._size, self._size + units * (fan_in + objective.bias)
            self._layers.append((slice(start, self._size), (units, fan_in + objective.bias)))

        self._parts = _part_count(self._size + _WORK_PER_UNIT * sum(widths[1:]), m)
        in_place = _reads_in_place(widths, network.PANEL)
        longest = _IN_PLACE_BLOCK if in_place else _longest_block(widths, bits)
        block = _block_length(-(-m // self._parts), longest, network.PANEL)
        self._scratch_size = network.scratch_size(widths, block)
        fields = {
            "pull_back": modules[0].pull_back.address,
            "head": modules[0].head.address,
            "penalise": modules[0].penalise.address,
            "block": block,
            "parts": self._parts,
            "bias": objective.bias,
            "unpenalised": objective.bias and not objective.penalize_bias,  # leading columns
            "in_place": in_place,
        }
        activations = [module.activate.address for module in modules[: len(widths) - 2]]
        self._layout = np.array([*map(fields.get, network.FIELDS), *widths, *activations], np.int64)

    def run(
        self, thetas: Sequence[ArrayLike], X: ArrayLike, Y: ArrayLike, lam: float
    ) -> tuple[float, list[Array]]:
        """J and its gradient, for arrays of the planned shapes; the kernels check no index.

        J is NaN if an input is not finite, a label is out of range or the gradient overflows.
        """
        dtype, layout, parts = self._dtype, self._layout, self._parts
        penalty_factor = self._objective.penalty_factor(lam, self._m)
        weights = np.concatenate(thetas, axis=None, dtype=dtype)
        X, Y = np.ascontiguousarray(X, dtype), np.ascontiguousarray(Y, dtype)
        sums, tally = np.empty(parts * self._size, dtype), np.zeros(1 + parts)
        scratch = np.empty(self._scratch_size, dtype)
        arguments = (layout, weights, X, Y, *self._label_limits, sums, tally)
        if parts == 1:
            self._accumulate(*arguments, scratch)
        else:
            threads.run_together(
                lambda: self._accumulate(*arguments, np.empty_like(scratch)),
                min(parts, thread_count()),
            )
        J = self._finish(layout, weights, self._data_weight, penalty_factor, sums, tally, scratch)
        if parts > 1:
            sums = sums[: self._size].copy()  # a view would keep every part alive
        return J, [sums[stretch].reshape(shape) for stretch, shape in self._layers]


def _label_limits(objective: Objective, largest: float) -> tuple[float, float, float]:
    """The lowest and highest label that `as_case` accepts, and how far a row may sum from 1."""
    if objective.loss != "cross-entropy":
        return -largest, largest, math.inf
    return 0.0, 1.0, LABEL_SUM_SLACK if objective.softmax else math.inf


def _part_count(work_per_sample: int, m: int) -> int:
    """A power of two, so that the usual numbers of cores share the parts evenly."""
    most = min(m * work_per_sample // _LEAST_PART_WORK, m // _LEAST_PART_SAMPLES)
    return 1 << (max(1, min(most, threads.MOST_THREADS)).bit_length() - 1)


def _reads_in_place(widths: Sequence[int], panel: int) -> bool:
    """Whether the inputs are too wide, and feed too few units, to repay being transposed.

    A row must be whole panels, and not a multiple of four, which would crowd a few cache sets.
    """
    features, units = widths[:2]
    return features >= 128 and units <= 64 and features % panel == 0 and features % (4 * panel) > 0


def _longest_block(widths: Sequence[int], bits: int) -> int:
    if sum(a * b for a, b in pairwise(widths)) * bits // 8 > _BLOCK_BYTES:
        return _LONGEST_BLOCK  # the weights leave the cache anyway, and are read once a block
    bytes_per_sample = (widths[0] + 2 * sum(widths[1:])) * bits // 8
    return max(_SHORTEST_BLOCK, min(_BLOCK_BYTES // bytes_per_sample, _LONGEST_BLOCK))


def _block_length(samples: int, longest: int, panel: int) -> int:
    """An odd number of panels: rows a power of two apart would compete for a few cache sets."""
    blocks = -(-samples // longest)
    return (-(-samples // (blocks * panel)) | 1) * panel
