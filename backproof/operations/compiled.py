"""Hands a call's arrays to a layer's kernel, in the order, type and layout that it needs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from backproof.adapters.calling import numpy_type
from backproof.operations.arguments import Arguments
from derivations.codegen.passes import Signature
from numeric.kernels.passes import planner


class CompiledPass:
    """A pass for arrays of these shapes: any upstream gradients, and then the layer's inputs.

    `names` has the argument that each of the formula's inputs is.
    """

    def __init__(
        self,
        signature: Signature,
        names: Mapping[str, str],
        arguments: Arguments,
        arrays: Sequence[np.ndarray],
    ) -> None:
        order, count = list(arguments.arrays), len(arrays) - len(arguments.arrays)
        types = {name: numpy_type(arguments.precision(name)) for name in arguments.real}
        real = np.dtype(np.float32 if set(types.values()) == {np.dtype("f4")} else np.float64)
        read = [names[own] for own in signature.inputs]
        self._is_backward = count > 0
        # For each of the kernel's arguments: which array it is, its type and its shape.
        places = [*range(count), *(count + order.index(name) for name in read)]
        kinds = [*[real] * count, *(real if name in types else np.dtype(np.int64) for name in read)]
        self._wanted = [(k, kind, arrays[k].shape) for k, kind in zip(places, kinds, strict=True)]
        # For each input: which result its gradient is, its type and its shape.
        self._gradients = [
            (read.index(name) if name in read else None, types.get(name), x.shape)
            for name, x in arguments.arrays.items()
        ]
        self._type = types[arguments.real[0]]
        plan = planner(signature, 8 * real.itemsize, "backward" if count else "forward")
        self._run = plan(*self._converted(arrays))

    def _converted(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [np.asarray(arrays[k], kind, "C").reshape(shape) for k, kind, shape in self._wanted]

    def __call__(self, *arrays: np.ndarray) -> Any:
        results = self._run(*self._converted(arrays))
        if self._is_backward:
            return tuple(
                None
                if kind is None
                else np.asarray(np.zeros(shape) if k is None else results[k], kind)
                for k, kind, shape in self._gradients
            )
        if isinstance(results, tuple):
            return tuple(np.asarray(result, self._type) for result in results)
        return np.asarray(results, self._type)

    def for_arguments_like(self, given: Sequence[Any]) -> Callable[..., Any]:
        """The quickest way in, which is the kernel's own if nothing needs converting."""
        found = [
            (k, x.dtype, x.shape) if isinstance(x, np.ndarray) and x.flags.c_contiguous else None
            for k, x in enumerate(given)
        ]
        if found == self._wanted:
            return self._run
        places = [k for k, x in enumerate(given) if isinstance(x, np.ndarray)]
        return lambda *arguments: self(*(arguments[k] for k in places))
