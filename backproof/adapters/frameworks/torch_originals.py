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
        foreign = []

        def shielded(value: Any) -> Any:
            """A stand-in for each foreign parameter, so that nothing can write to it."""
            if type(value) in (list, tuple):
                return type(value)(map(shielded, value))
            if not isinstance(value, torch.nn.Parameter) or id(value) in self.own:
                return value
            foreign.append(value)
            return value.detach().clone()

        result = func(*shielded(args), **{k: shielded(v) for k, v in (kwargs or {}).items()})
        if foreign and not isinstance(result, torch.device | torch.dtype | torch.Size | int):
            self.strayed = True  # it wanted their numbers
        return result


@contextmanager
def own_weights_only(*parts: Any) -> Iterator[None]:
    """Raises InputError if the block computes with a parameter that none of `parts` holds."""
    modules = [part for part in parts if isinstance(part, torch.nn.Module)]
    watch = _Watch({id(parameter) for module in modules for parameter in module.parameters()})
    try:
        with watch:
            yield
    except Exception:
        if not watch.strayed:
            raise
    if watch.strayed:
        raise InputError(
            "The code reads weights through a global or a closure, so it would not see those that "
            "the check puts in its copy of the module. Make the loss take the module as an "
            "argument, as in loss(module, X, Y, lam), and let a hook use its arguments alone."
        )
