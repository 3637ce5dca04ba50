"""The worked derivation of a formula or of an objective, as sections of equations."""

from collections.abc import Collection

import sympy as sp

from derivations.equations import Equation, Section
from derivations.graph import dense
from derivations.graph.lowering import Lowered
from derivations.graph.nodes import Map, Stop, Sum, in_order, slot
from derivations.graph.notation import Call, Entry, index
from derivations.graph.sizes import size_of
from derivations.graph.steps import Line, Steps


def of_formula(lowered: Lowered, wanted: Collection[str]) -> list[Section]:
    """With the gradients of the inputs `wanted`. Its lines together are a formula again."""
    steps = Steps(lowered.graph, lowered.ranges, lowered.lines)
    forward, (upstream, backward) = steps.forward(), steps.backward(wanted)
    lengths = {size_of(name): Call("len", index(name)) for name in lowered.ranges}
    bare = {size_of(name): index(name) for name in lowered.ranges}
    inputs = [Entry(n, *x.shape).xreplace(bare) for n, x in lowered.graph.inputs.items()]
    used = sp.Tuple(*upstream, *forward, *backward)
    # An index gets a range if it is no input's axis, or if it also stands on another axis.
    own = {name: Entry(name, *axes) for name, axes in steps.axes.items()}
    own |= {x.name: x for x in (*upstream, *dict(backward))}
    moved = {
        i
        for x in used.atoms(Entry)
        for i, j in zip(x.args, own[x.name].args, strict=True)
        if i != j
    }
    ranges = [
        (each, Call("range", size))
        for each, size in steps.sizes.items()
        if each in moved or (size != size_of(each.name) and used.has(each))
    ]
    return [
        Section(
            "Inputs",
            "A name that starts with an added d is the gradient of the loss in that tensor. "
            "Those of the outputs are given. An entry outside its tensor is 0.",
            (Equation("inputs", None, sp.Tuple(*inputs, *upstream)), *_named(ranges, lengths)),
        ),
        Section("Forward", "", _named(_with_means(forward, steps), lengths)),
        Section("Backward", "", _named(backward, lengths)),
    ]


def of_objective(definition: dense.Definition) -> list[Section]:
    graph, layers = dense.objective(definition), len(definition.hidden) + 1
    sites = {site.name: node for node, site in graph.sites.items()}
    # The nodes between the logits and the cost have no sites, so they are named here.
    kinds = {Stop(cancels=True): "top", Map(sp.exp(slot(0))): "growth", Sum((0,)): "total"}
    output = sites["cost"].operands[0]
    is_log = definition.output is None and output.op == Map(slot(0) - slot(1))
    names = {x: kinds.get(x.op) for x in in_order([output])} | {output: "logh" if is_log else "h"}
    names |= {node: name for name, node in {**graph.inputs, **sites}.items()}
    indices = {size_of("m"): "i"} | {size_of(f"s{k}"): f"j{k}" for k in range(layers + 1)}
    tensors = {
        name: (node, tuple(indices[size] for size in node.shape if size != 1))
        for node in graph.nodes
        if (name := names.get(node))
    }
    steps = Steps(graph, {name: size for size, name in indices.items()}, tensors)
    forward = steps.forward()
    (upstream,), lines = steps.backward([name for name in graph.inputs if name[0] in "Wb"])
    # dJ is 1, and so are the gradients of J's terms.
    ones = {upstream: 1} | {left: 1 for left, right in lines if right == upstream}
    backward = [(left, right.xreplace(ones)) for left, right in lines if left not in ones]
    return [
        Section(
            "Forward",
            "The index i runs over the m samples, j0 over the s0 inputs, j1 over the s1 units of "
            "the next layer, and so on. X holds the inputs and Y the labels.",
            _named(forward, {}),
        ),
        Section("Backward", "dz is the gradient of J in z, and so on.", _named(backward, {})),
    ]


def _with_means(lines: list[Line], steps: Steps) -> list[Line]:
    """A sum that is divided by its number of terms is a mean."""

    def averaged(product: sp.Expr) -> sp.Expr:
        for total in (x for x in product.args if isinstance(x, Call) and x.name == "sum"):
            rest = product / total * sp.Mul(*(steps.sizes[each] for each in total.args[1:-1]))
            if rest.free_symbols < (product / total).free_symbols:
                return rest * Call("mean", *total.args[1:])
        return product

    return [(left, right.replace(lambda x: x.is_Mul, averaged)) for left, right in lines]


def _named(lines: list[Line], lengths: dict[sp.Symbol, sp.Expr]) -> tuple[Equation, ...]:
    return tuple(Equation(left.name, left, right.xreplace(lengths)) for left, right in lines)
