"""Loss and gradient from the generated kernels. Numba is loaded only when one first runs."""

from numeric.kernels.evaluation import Kernels

_committed = Kernels()
loss_and_grad = _committed.loss_and_grad
apply_activation = _committed.apply_activation

__all__ = ["Kernels", "apply_activation", "loss_and_grad"]
