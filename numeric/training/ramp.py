"""The certificate's loss clip(1 - margin, 0, 1), smoothed so that the kernels can descend it.

The sharpness of its corners travels in the labels, so one compiled kernel serves a whole run.
"""

import math

import numpy as np

from numeric.kernels import loss_and_grad
from numeric.objective import Objective
from numeric.training.task import Array, Task

# The ramp is (1 + |1 - m| - |m|) / 2. With y = +-s, each |x| becomes sqrt(x^2 + 1/s^2), and
# the corner at 0 moves to -100/s^3. A blunt ramp is thus a hinge, which gives up on no cluster.
_BINARY = "1/2 + (sqrt((abs(y) - y*h)**2 + 1) - sqrt((y*h + 100/y**2)**2 + 1)) / (2*abs(y))"
# The logits are s f, and y is exp(s) - 1 at the true class and 0 elsewhere. With a soft maximum in
# the margin m, the first term is softplus(s - s m) - softplus(-s m). The second moves the corner
# at 0 to the left while s is small.
_MULTICLASS = "log(1 + y*(1 - h)) - log(1 - (1 - h)*3000*y/(1 + 3000*y + y**3))"
# 1 - h carries float32's rounding error times exp(s), which limits the sharpness of the second.
_BLUNTEST, _SHARPEST_BINARY, _SHARPEST_MULTICLASS = 2.0, 100.0, 12.0


class Ramp:
    def __init__(self, task: Task) -> None:
        self._task, self._binary = task, task.outputs == 1
        output, loss = ("identity", _BINARY) if self._binary else ("softmax", _MULTICLASS)
        self._objective = Objective(hidden=task.hidden, output=output, loss=loss)

    def smoothed(
        self, thetas: list[Array], points: Array, sharpness: float
    ) -> tuple[float, list[Array]]:
        """The mean loss on some points and its gradient, for a sharpness from 0 to 1."""
        H, classes = self._task.H[points], self._task.classes[points, None]
        sharpest = _SHARPEST_BINARY if self._binary else _SHARPEST_MULTICLASS
        s = _BLUNTEST * (sharpest / _BLUNTEST) ** sharpness
        if self._binary:
            return loss_and_grad(thetas, H, s * (2 * classes - 1), 0.0, self._objective)
        Y = math.expm1(s) * (classes == np.arange(self._task.count))
        J, grads = loss_and_grad([*thetas[:-1], s * thetas[-1]], H, Y, 0.0, self._objective)
        return J / s, [*(grad / s for grad in grads[:-1]), grads[-1]]

    def exact(self, thetas: list[Array]) -> float:
        """The mean of the ramp itself on the whole sample."""
        return float(np.clip(1 - self._task.margins(thetas), 0, 1).mean(dtype=np.float64))
