"""The way in to the kernels: a quick test of the arguments, and a thorough one when it fails."""

import ctypes
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from derivations.errors import InputError
from numeric.case import as_case
from numeric.kernels.joining import objective_module
from numeric.kernels.plan import Array, Plan
from numeric.objective import Objective
from numeric.pieces import GENERATED

_DEFAULT = Objective()
_MOST_PLANS = 4096
_REAL_KINDS = "biuf"


class Kernels:
    """The kernels of one folder of generated code."""

    def __init__(self, folder: Path = GENERATED) -> None:
        self._folder = folder
        self._plans: dict[tuple[object, ...], Plan] = {}

    def loss_and_grad(
        self,
        thetas: Sequence[ArrayLike],
        X: ArrayLike,
        Y: ArrayLike,
        lam: float = 0.0,
        objective: Objective | None = None,
    ) -> tuple[float, list[Array]]:
        """The objective J and its gradient, which is shaped like `thetas`.

        `thetas[l]` is (s[l+1], s[l] + 1) with the biases in column 0, `X` is (m, s[0]) and `Y`
        is (m, K). With `Objective(bias=False)` there is no such column. The work is done in
        float32 if all weights and `X` are float32, and otherwise in float64. Raises InputError
        for bad input, and for a result that is not finite.
        """
        if objective is None:
            objective = _DEFAULT
        elif not isinstance(objective, Objective):
            raise InputError(f"objective must be an Objective or None, not {objective!r}.")
        plan = self._plan(thetas, X, Y, objective)
        if plan is None or not isinstance(lam, (float, int)) or not 0 <= lam < 1e308:
            case = as_case(thetas, X, Y, lam, objective)
            single = all(str(getattr(a, "dtype", "")).endswith("float32") for a in (*thetas, X))
            dtype = np.float32 if single else np.float64
            first = 0 if objective.bias else 1  # a Case has a column for biases either way
            thetas = [np.asarray(theta[:, first:], dtype) for theta in case.thetas]
            X, Y, lam = np.asarray(case.X, dtype), np.asarray(case.Y), float(case.lam)
            plan = self._plan(thetas, X, Y, objective)
            assert plan is not None
        J, grads = plan.run(thetas, X, Y, float(lam))
        if not math.isfinite(J):
            as_case(thetas, X, Y, lam, objective)
            raise InputError(
                f"The loss or its gradient is not finite in {grads[0].dtype}, though every input "
                "is: a value overflows, or leaves the domain of the activation or the loss. Scale "
                "the weights or the data down, or choose an output that suits the loss."
            )
        return J, grads

    def apply_activation(self, activation: str, t: ArrayLike) -> tuple[Array, Array]:
        """Values and slopes of a named activation, or of an expression in t, shaped like `t`."""
        points = np.asarray(t)
        if points.dtype.kind not in _REAL_KINDS:
            raise InputError(f"t must hold real numbers, not {points.dtype}.")
        slopes = np.array(
            points, np.float32 if points.dtype == np.float32 else np.float64, order="C"
        )
        values = np.empty_like(slopes)
        loops = objective_module(Objective(hidden=activation), 8 * slopes.itemsize, self._folder)
        pointer = ctypes.POINTER(ctypes.c_float if slopes.itemsize == 4 else ctypes.c_double)
        loops.activate.ctypes(
            slopes.ctypes.data_as(pointer), values.ctypes.data_as(pointer), slopes.size
        )
        return values, slopes

    def _plan(self, thetas: Any, X: Any, Y: Any, objective: Objective) -> Plan | None:
        """The plan for plain real arrays whose shapes chain, and None for anything else."""
        if type(thetas) not in (list, tuple):
            return None
        fields: list[object] = [objective]
        for array in (X, Y, *thetas):
            if type(array) is not np.ndarray:
                return None
            fields += (array.shape, array.dtype)
        key = tuple(fields)
        plan = self._plans.get(key)
        if plan is None and _fit_together(thetas, X, Y, objective.bias):
            bits = 32 if all(array.dtype == np.float32 for array in (*thetas, X)) else 64
            widths = [X.shape[1], *(len(theta) for theta in thetas)]
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            plan = self._plans[key] = Plan(objective, widths, len(X), bits, self._folder)
        return plan


def _fit_together(thetas: Sequence[Array], X: Array, Y: Array, bias: bool) -> bool:
    arrays = (X, Y, *thetas)
    if not thetas or not all(
        a.ndim == 2 and len(a) and a.dtype.kind in _REAL_KINDS for a in arrays
    ):
        return False
    widths = [X.shape[1], *(len(theta) for theta in thetas)]
    chained = [theta.shape[1] for theta in thetas] == [width + bias for width in widths[:-1]]
    return chained and Y.shape == (len(X), widths[-1])
