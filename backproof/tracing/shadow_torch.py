"""PyTorch's operators, recorded in the same trace as the NumPy and plain Python around them."""

from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from backproof.tracing import torch_rules
from backproof.tracing.shadow import Shadow
from backproof.tracing.torch_code import TorchTrace, view_of
from backproof.tracing.trace import Untraceable
from derivations.graph.nodes import Node
from numeric.case import Array


def numbers(tensor: Any) -> Array:
    with _disable_current_modes():
        return np.array(tensor.detach().to("cpu", torch.float64).numpy())


class TorchShadow(TorchTrace):
    def __init__(self, shadow: Shadow) -> None:
        super().__init__(shadow.limit)
        self.shadow = shadow
        self.guards, self.types = shadow.guards, shadow.types

    def record(self, result: Node, operation: str) -> Node:
        return self.shadow.record(result)

    def stops(self, tensor: Any | None) -> bool:
        """A hand-written backward pass runs without autograd, and that cuts no dependency."""
        return tensor is not None and bool(tensor.requires_grad)

    def tracks(self, tensor: Any) -> bool:
        is_plain = tensor.layout == torch.strided and tensor.numel()
        return bool(is_plain and self.memory.knows(view_of(tensor)))

    def dispatched(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if self.outermost or self.decomposing:
            return super().dispatched(operator, args, kwargs)
        given = tree_leaves((args, kwargs))
        tracked = [x for x in given if isinstance(x, torch.Tensor) and self.tracks(x)]
        if not tracked:
            return operator(*args, **kwargs)
        sources = list(map(self.node, tracked))
        written = args[0].clone() if operator._schema.is_mutable and args[0] is given[0] else None
        try:
            return super().dispatched(operator, args, kwargs)
        except Untraceable:
            self.outermost = None
            self.decomposing.clear()
            if written is not None:
                args[0].copy_(written)
            result = operator(*args, **kwargs)
            name = operator._schema.name.partition("::")[2]
            reads_shape = name.endswith("_like") or name in torch_rules.QUERIES
            return self.shadow.lose(result, () if reads_shape else sources)
