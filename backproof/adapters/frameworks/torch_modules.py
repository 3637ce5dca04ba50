"""A torch.nn.Module of linear layers and activations, alone or with its loss."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import torch

from backproof.adapters.binding import Binding
from backproof.adapters.calling import call
from backproof.adapters.frameworks import torch_objectives as objectives
from backproof.adapters.frameworks.probes import attempt, probe
from backproof.adapters.frameworks.torch_functions import gradients, recording
from backproof.adapters.frameworks.torch_originals import own_weights_only
from backproof.adapters.native import read_answer
from derivations.errors import InputError
from numeric.case import Case
from numeric.objective import Objective
from numeric.rounding import Precision, precision_of
from proofs_check.conformance.subject import Answer, CandidateError, Subject
from proofs_check.strategies.networks import Space

_PAIR = (
    "Give a module, or the pair (module, loss) with loss(output, Y), loss(module, X, Y) or "
    "loss(module, X, Y, lam)."
)
_HEADS = (
    {"output": "sigmoid", "loss": "cross-entropy"},
    {"output": "softmax", "loss": "cross-entropy"},
    {"output": "identity", "loss": "squared"},
)


@dataclass
class _Network:
    """A private copy of the user's module, whose weights are replaced for each case."""

    module: Any
    loss: Any  # None, or the loss function
    arguments: int  # 1: module(X); 2: loss(module(X), Y); 3: loss(module, X, Y); 4: and lam
    layers: dict[str, Any]  # in the order that they run

    def load(self, case: Case, precision: Precision) -> tuple[Any, Any]:
        dtype = getattr(torch, precision.name)
        self.module.to("cpu", dtype)
        for layer, theta in zip(self.layers.values(), case.thetas, strict=True):
            layer.weight = torch.nn.Parameter(torch.tensor(theta[:, 1:], dtype=dtype).contiguous())
            layer.bias = torch.nn.Parameter(torch.tensor(theta[:, 0], dtype=dtype))
            layer.out_features, layer.in_features = layer.weight.shape
        return torch.tensor(case.X, dtype=dtype), torch.tensor(case.Y, dtype=dtype)

    def run(self, X: Any, Y: Any, lam: float, classes: bool) -> Any:
        """The loss, or the output of a module that has none."""
        labels = Y.argmax(1) if classes else Y
        if self.arguments > 2:
            return call(self.loss, *(self.module, X, labels, lam)[: self.arguments])
        out = call(self.module, X)
        if not torch.is_tensor(out) or out.numel() != Y.numel():
            raise CandidateError("Wrong shape: forward must return one row of outputs per sample.")
        if self.loss is None:
            return out
        return call(self.loss, out, labels if classes else Y.reshape(out.shape))


def bind_module(given: Any, precision: Precision | None, fields: Mapping[str, Any]) -> Binding:
    with recording():
        network = _copy(given)
        weights = [layer.weight for layer in network.layers.values()]
        precision = precision or precision_of(weights[0].dtype)
        with own_weights_only(network.module, network.loss):
            classes, hidden, last = _study(network)
    if hidden is None and "hidden" not in fields:
        raise InputError(
            "What the module does between its linear layers is not one known activation. Name it "
            "with --hidden or Objective(hidden=...), as a name or an expression in t."
        )
    allowed = tuple(_allowed(network, hidden, last, fields))
    own = _sizes(network)

    def evaluate(case: Case) -> Answer:
        with recording():
            X, Y = network.load(case, precision)
            layers = list(network.layers.values())
            loss = network.run(X, Y, case.lam, classes)
            if network.loss is None:
                loss = objectives.total_loss(allowed[0], last or "", loss, Y, layers, case.lam)
            grads = gradients(loss, [p for layer in layers for p in (layer.bias, layer.weight)])
        joined = [torch.column_stack(grads[i : i + 2]) for i in range(0, len(grads), 2)]
        return read_answer(loss, joined, case)

    space = Space(
        depths=(len(own) - 1,),
        outputs=own[-1],
        lam=0.0 if network.arguments in (2, 3) else None,
        one_hot=classes,
    )
    subject = Subject(evaluate, space, precision)
    # Narrow layers give sharper bounds and smaller counterexamples than the module's own.
    trials = ([width + i for i in range(len(own) - 1)] + [own[-1]] for width in (1, 9))
    free = all(attempt(subject, probe(sizes)) for sizes in trials)
    shape = "-".join(map(str, own))
    notes = [
        f"A copy of the {shape} module is checked in eval mode, with other weights"
        + (" and widths." if free else "."),
        *["The loss is the objective's, added to the module's output."] * (network.loss is None),
    ]
    names = list(network.layers)
    return Binding(
        subject if free else replace(subject, space=replace(space, sizes=own)),
        allowed,
        tuple(notes),
        layer_name=lambda index: f"{names[index]}.weight".lstrip("."),
    )


def _required(function: Callable[..., Any]) -> int:
    """How many positional arguments it needs. A default for the last, lam, does not hide it."""
    function = function.forward if isinstance(function, torch.nn.Module) else function
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise InputError(f"The loss is not a Python function. {_PAIR}") from None
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    needed = sum(p.default is p.empty for p in positional)
    return needed + any(type(p.default) is float for p in positional[needed : needed + 1])


def _copy(given: Any) -> _Network:
    parts = list(given) if isinstance(given, tuple | list) else [given]
    if len(parts) > 2:
        raise InputError(_PAIR)
    try:
        parts = call(copy.deepcopy, [call(p) if isinstance(p, type) else p for p in parts])
    except CandidateError as error:
        raise InputError(f"Cannot make a copy of the module. {error}. {_PAIR}") from None
    entry, *losses = parts
    module = getattr(entry, "__self__", entry).eval()
    if losses:
        loss = losses[0]
        arguments = 2 if objectives.criterion_fields(loss, None) else _required(loss)
    elif (taken := _required(entry)) > 1:  # forward, or another method, gives the loss
        loss, arguments = lambda _, *rest: entry(*rest), taken + 1
    else:
        loss, arguments = None, 1
    if arguments > 4 or (losses and arguments < 2):
        raise InputError(_PAIR)

    layers = {}
    for name, part in module.named_modules():
        own = dict(part.named_parameters(recurse=False))
        if own and not ({"weight"} <= set(own) <= {"weight", "bias"} and part.weight.ndim == 2):
            raise InputError(
                f"The module's {name or 'top level'} ({type(part).__name__}) has parameters, but "
                "is not a linear layer. Only linear layers and activations can be checked."
            )
        if own and "bias" not in own and arguments == 4:
            raise InputError(f"The layer {name} has no bias. Build it with bias=True to check it.")
        if own:
            layers[name] = part
    if not layers:
        raise InputError("The module has no linear layer. For an activation, use check-function.")
    if len({id(layer.weight) for layer in layers.values()}) < len(layers):
        raise InputError("Two of the module's layers share their weights, which no objective does.")
    return _Network(module, loss, arguments, layers)


def _sizes(network: _Network) -> tuple[int, ...]:
    """The module's own widths, as `_study` left them."""
    shapes = [layer.weight.shape for layer in network.layers.values()]
    return (shapes[0][1], *(shape[0] for shape in shapes))


def _study(network: _Network) -> tuple[bool, str | None, str | None]:
    """Whether labels are class numbers, and the activations between and after the layers."""
    calls: list[tuple[str, Any, Any]] = []

    def watch(name: str, layer: Any, inputs: Any, output: Any) -> Any:
        # Values on both sides of every joint, so that no two activations look alike.
        spread = torch.linspace(-7, 7, output.numel(), dtype=output.dtype).reshape(output.shape)
        calls.append((name, inputs[0].detach().clone(), spread.clone()))
        return spread

    layers = network.layers
    hooks = [layer.register_forward_hook(partial(watch, name)) for name, layer in layers.items()]
    network.module.to("cpu", torch.float64)
    shapes = [tuple(layer.weight.shape) for layer in layers.values()]
    # The layers may be defined in another order than they run in.
    ends = [(a[1], b[0]) for a in shapes for b in reversed(shapes)]
    failures = []
    for (n, K), classes in ((end, flag) for end in dict.fromkeys(ends) for flag in (False, True)):
        calls.clear()
        case = probe((n, K), m=15)
        X, Y = torch.tensor(case.X), torch.tensor(case.Y)
        try:
            network.run(X, Y, 0.5, classes)
            break
        except CandidateError as error:
            failures.append(error)
    else:
        raise InputError(f"Cannot run the module on a matrix of samples. {failures[0]}")
    seen = list(calls)
    out = call(network.module, X).detach() if network.arguments <= 2 else None
    for hook in hooks:
        hook.remove()

    order = [name for name, _, _ in seen] or list(layers)
    chained = all(
        layers[a].weight.shape[0] == layers[b].weight.shape[1] for a, b in pairwise(order)
    )
    if sorted(order) != sorted(layers) or not chained:
        raise InputError("The module's linear layers must each run once, one after another.")
    network.layers = {name: layers[name] for name in order}
    if not seen:  # the layers' weights are used without calling them
        return classes, None if len(order) > 1 else "identity", None
    between = [(before[2], after[1]) for before, after in pairwise(seen)]
    hidden = objectives.unit_between(between) if between else "identity"
    last = objectives.unit_between([(seen[-1][2], out)])
    return classes, hidden if hidden and "softmax" not in hidden else None, last


def _allowed(
    network: _Network, hidden: str | None, last: str | None, fields: Mapping[str, Any]
) -> Iterator[Objective]:
    base: dict[str, Any] = {"hidden": hidden}
    if network.arguments in (2, 3):
        base["penalty"] = "0"
    output = "softmax" if last == "log_softmax" else last
    if network.loss is None and last is None and "output" not in fields:
        raise InputError(
            "What the module does after its last linear layer is not a known activation. Name it "
            "with --output or Objective(output=...)."
        )
    heads: tuple[Mapping[str, str], ...] = _HEADS
    if known := objectives.criterion_fields(network.loss, last):
        heads = (known,)
    elif output not in (None, "identity") or "output" in fields:
        output = fields.get("output", output)
        entropy = output in ("sigmoid", "softmax")
        losses = ("cross-entropy", "squared") if entropy else ("squared",)
        heads = tuple({"output": str(output), "loss": loss} for loss in losses)
    elif fields.get("loss", "cross-entropy") != "cross-entropy":
        heads = ({"output": "identity"}, {"output": "sigmoid"})
    for head in heads[:1] if network.loss is None else heads:
        chosen: dict[str, Any] = {**base, **head, **fields}
        yield Objective(**chosen)
