"""Equation (5), minimised by L-BFGS on the whole sample."""

import math

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from derivations.errors import InputError
from numeric.kernels import loss_and_grad
from numeric.objective import Objective
from numeric.training.task import Array, Fit, Task, Watch, unwatched

EVALUATIONS = 500
LARGEST_LAM = 1e30  # far past the point where every weight is as good as 0


class _Stopped(Exception):
    pass


def fit_penalised(task: Task, lam: float, *, seed: int = 0, watch: Watch = unwatched) -> Fit:
    """Minimise J in float64, with a sigmoid output for each class, or one for two classes."""
    if not 0 <= lam <= LARGEST_LAM:
        raise InputError(f"lam is {lam}. It must be a number from 0 to {LARGEST_LAM:g}.")
    search = _Search(task, lam, watch)
    rng = np.random.default_rng(seed)
    start = [rng.normal(size=shape) / math.sqrt(shape[1]) for shape in task.shapes]
    # SciPy's own stopping rules are absolute below J = 1, and would end a run with a small lam.
    options = {"maxfun": EVALUATIONS, "ftol": 1e-12, "gtol": 1e-8}
    try:
        # Idle BLAS threads would spin on the cores that the kernels need.
        with threadpool_limits(1, "blas"):
            first = np.concatenate(start, axis=None)
            minimize(search.evaluate, first, jac=True, method="L-BFGS-B", options=options)
        ending = "converged" if search.steps < EVALUATIONS else "budget"
    except _Stopped:
        ending = "stopped"
    return Fit(search.best, search.least, search.steps, ending)


class _Search:
    """J in coordinates in which the features look standardised.

    Only the optimiser's path changes: J and its penalty remain those of the weights themselves.
    """

    def __init__(self, task: Task, lam: float, watch: Watch) -> None:
        self._shapes, self._lam, self._watch = task.shapes, lam, watch
        self._objective = Objective(hidden=task.hidden)
        self._H = np.ascontiguousarray(task.H, np.float64)
        self._Y = 1.0 * (task.classes[:, None] == np.arange(task.count)[-task.outputs :])
        self._mean, variance = task.moments()
        spread = np.sqrt(variance + lam / len(task.H))
        # What is left of a constant feature is the rounding error of its mean.
        self._spread = np.where(spread > 1e-9 * abs(self._mean), spread, 1 + abs(self._mean))
        # Unscaled, a large lam makes weights so much stiffer than biases that L-BFGS stalls.
        self._stiffness = math.sqrt(1 + lam / len(task.H))
        self.best: list[Array] = []
        self.least, self.steps = math.inf, 0

    def evaluate(self, point: Array) -> tuple[float, Array]:
        cuts = np.cumsum([rows * columns for rows, columns in self._shapes])[:-1]
        pieces = zip(np.split(point.copy(), cuts), self._shapes, strict=True)
        thetas = [piece.reshape(shape) for piece, shape in pieces]
        thetas[0][:, 1:] /= self._spread
        thetas[0][:, 0] -= thetas[0][:, 1:] @ self._mean
        for theta in thetas[1:]:
            theta[:, 1:] /= self._stiffness
        J, grads = loss_and_grad(thetas, self._H, self._Y, self._lam, self._objective)
        self.steps += 1
        if self.least > J:
            self.best, self.least = thetas, J
        if self._watch(min(1.0, self.steps / EVALUATIONS), self.least):
            raise _Stopped
        grads[0][:, 1:] -= grads[0][:, :1] * self._mean
        grads[0][:, 1:] /= self._spread
        for grad in grads[1:]:
            grad[:, 1:] /= self._stiffness
        return J, np.concatenate(grads, axis=None)
