"""Notices code that reaches past the copy of a module to the original's weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from derivations.errors import InputError


class _Watch(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, own: set[int]) -> None:
        super().__init__()
        self.own, self.strayed = own, False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = [*args, *(kwargs or {}).values()]
        given += [item for value in given if isinstance(value, list | tuple) for item in value]
        before = self.strayed
        self.strayed |= any(
            isinstance(value, torch.nn.Parameter) and id(value) not in self.own for value in given
        )
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.device | torch.dtype | torch.Size | int):  # not its numbers
            self.strayed = before
        return result


@contextmanager
def own_weights_only(*parts: Any) -> Iterator[None]:
    """Raises InputError if the block computes with a parameter that none of `parts` holds."""
    modules = [part for part in parts if isinstance(part, torch.nn.Module)]
    watch = _Watch({id(parameter) for module in modules for parameter in module.parameters()})
    try:
        with watch:
            yield
    except InputError:
        if not watch.strayed:
            raise
    if watch.strayed:
        raise InputError(
            "The code reads weights through a global or a closure, so it would not see those that "
            "the check puts in its copy of the module. Make the loss take the module as an "
            "argument, as in loss(module, X, Y, lam), and use that one alone."
        )
