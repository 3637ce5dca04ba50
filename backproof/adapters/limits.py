"""Holds bound code to the depth, outputs and sizes that the user has stated."""

from dataclasses import replace

from backproof.adapters.binding import Binding
from derivations.errors import InputError
from proofs_check.strategies.networks import Space

NO_LIMITS = Space()


def limited(binding: Binding, limits: Space) -> Binding:
    if limits == NO_LIMITS:
        return binding
    own = binding.subject.space
    space = own.narrowed_to(limits)
    if space is None:
        raise InputError(
            f"--as asks for {_described(limits)}, but the code has {_described(own)}. Drop the "
            "limit, or build the network at that size."
        )
    note = f"Only networks with {_described(limits)} are checked."
    return replace(
        binding, subject=replace(binding.subject, space=space), notes=(*binding.notes, note)
    )


def _described(space: Space) -> str:
    if space.sizes:
        return f"sizes={'-'.join(map(str, space.sizes))}"
    depths = " or ".join(map(str, space.depths))
    parts = [f"depth={depths}"] if space.depths != NO_LIMITS.depths else []
    if space.outputs:
        parts.append(f"outputs={space.outputs}")
    return " and ".join(parts)
