"""Matches a call's arguments with a built-in layer's arrays and options."""

import inspect
from collections.abc import Mapping
from typing import Any

from backproof.operations.arguments import Arguments, Slot
from derivations.errors import InputError
from derivations.graph.layers import LAYERS
from derivations.graph.options import Tensor

_IMPLIED = "normalized_shape"  # the arrays give it, so it is usually left out


def parameters(layer: str) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(LAYERS[layer].write).parameters)


def array_names(layer: str) -> list[str]:
    return [n for n, p in parameters(layer).items() if p.annotation in (Tensor, Tensor | None)]


def option_names(layer: str) -> list[str]:
    return [name for name in parameters(layer) if name not in array_names(layer)]


def assigned(
    layer: str, stated: Mapping[str, Any], arguments: Arguments, defaults: Mapping[str, Any]
) -> tuple[dict[str, str], dict[str, Any]]:
    """The argument for each of the layer's arrays, and the values of its options.

    An argument with one of the layer's own names is that one. Any other array is the layer's next
    array. An argument that is no array is its next option only if the code has no name for it.
    """
    arrays, given = array_names(layer), list(arguments.in_order())
    options_of = option_names(layer)
    signature = f"{layer}({', '.join(parameters(layer))})"
    found = {name: name for name in arrays if name in arguments.arrays}
    options = {name: defaults[name] for name in options_of if name in defaults}
    pending = list(parameters(layer))
    # Running statistics come before the weight, and most callers have none to give.
    state, places = LAYERS[layer].state, sum(isinstance(x, Slot) or x is None for x in given)
    if places <= len(arrays) - len(state) and stated.get("training") is not False:
        pending = [name for name in pending if name not in state]

    def suits(name: str, value: Any) -> bool:
        if value is None:
            return name != _IMPLIED and name not in found
        return (name in arrays) == isinstance(value, Slot) and name not in found

    for own, value in arguments.named():
        if isinstance(value, Slot) and value.name in arrays:
            name = value.name
        elif own and not isinstance(value, Slot) and (value is not None or own in options_of):
            settings = value if isinstance(value, dict) else {own: value}
            options |= {key: x for key, x in settings.items() if key in options_of}
            continue
        elif not (name := next((name for name in pending if suits(name, value)), "")):
            raise InputError(f"There are too many inputs for {signature}.")
        pending = pending[pending.index(name) + 1 :] if name in pending else pending
        if isinstance(value, Slot):
            found[name] = value.name
        elif name not in arrays:
            options[name] = value
    options |= stated
    for name, parameter in parameters(layer).items():
        if parameter.default is parameter.empty and name not in {*found, *options}:
            fix = "" if name in arrays else f" Give it as in layer({layer!r}, {name}=2)."
            raise InputError(f"{name} is missing from the inputs of {signature}.{fix}")
    return {name: found[name] for name in arrays if name in found}, options


def unread(layer: str, arguments: Arguments) -> list[str]:
    """The code's own arguments that are no arrays and no options, though they may stand for one."""
    held = ((name, x) for name, x in arguments.named() if not isinstance(x, Slot | None))
    return [name for name, x in held if name and name not in option_names(layer) and x != {}]
