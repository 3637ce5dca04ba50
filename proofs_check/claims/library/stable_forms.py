"""Every formula that the kernels are printed from equals the plain one that it replaces."""

from collections.abc import Iterator

import sympy as sp

from derivations import backprop, network
from derivations.activations import ACTIVATIONS
from derivations.expansions import EXPANSIONS
from derivations.graph.reverse import slope
from derivations.losses import LOSSES, SOFTMAX_LOSSES
from derivations.network import L, S
from derivations.stable import RULES, Rule, stabilise, unfold
from derivations.symbols import h, t, z
from proofs_check.claims.claim import claim, for_each
from proofs_check.claims.relations import Equal, Relation


@for_each(
    {f"rule/{rule.name}": rule for rule in RULES}
    | {f"expansion/{rule.name}": rule for rule in EXPANSIONS}
)
@claim("stable/{}", evidence="symbolic")
def rules(rule: Rule) -> Relation:
    """The stable form in {} equals the definition that it replaces."""
    return Equal(unfold(rule.stable), unfold(rule.definition))


@for_each(ACTIVATIONS)
@claim("stable/activation/{}", evidence="symbolic")
def activations(definition: sp.Expr) -> Iterator[Relation]:
    """The stable value and slope of {} equal its definition and that definition's derivative."""
    yield Equal(unfold(stabilise(definition)), definition)
    yield Equal(unfold(stabilise(slope(definition))), definition.diff(t))


@for_each(LOSSES | {f"softmax-{name}": cost for name, cost in SOFTMAX_LOSSES.items()})
@claim("stable/loss/{}", evidence="symbolic")
def losses(distance: sp.Expr) -> Iterator[Relation]:
    """The stable value and slope of {} equal its definition and that definition's derivative."""
    yield Equal(unfold(stabilise(distance)), distance)
    yield Equal(unfold(stabilise(slope(distance, h))), distance.diff(h))


@for_each(LOSSES)
@claim("stable/head/sigmoid-{}", evidence="symbolic")
def sigmoid_heads(distance: sp.Expr) -> Iterator[Relation]:
    """The fused cost and delta of a sigmoid under {} equal the plain cost and its derivative."""
    head = backprop.head(distance, ACTIVATIONS["sigmoid"])
    cost = distance.subs(h, ACTIVATIONS["sigmoid"].subs(t, z))
    yield Equal(unfold(head.cost), cost)
    yield Equal(unfold(head.delta), cost.diff(z))


@for_each(LOSSES | SOFTMAX_LOSSES)
@claim("stable/head/softmax-{}", evidence="symbolic")
def softmax_heads(distance: sp.Expr) -> Iterator[Relation]:
    """With h = exp(z - L), the fused cost of a softmax under {} is the plain one, its pull is
    the derivative in L, and its delta the derivative in z plus P h."""
    head = backprop.softmax_head(distance)
    cost, pull, delta = (
        unfold(part).subs(h, network.SOFTMAX) for part in (head.cost, head.pull, head.delta)
    )
    plain = distance.subs(h, network.SOFTMAX)
    yield Equal(cost, plain)
    yield Equal(pull, plain.diff(L))
    yield Equal(delta, plain.diff(z) + backprop.P * network.SOFTMAX)


@claim("stable/softmax-share", evidence="symbolic")
def softmax_share() -> Iterator[Relation]:
    """The output exp(z - L) is exp(z)/S, and so is the derivative of the normaliser L in z."""
    yield Equal(network.SOFTMAX.subs(L, network.SOFTMAX_NORMALISER), sp.exp(z) / S)
    yield Equal(backprop.softmax_share().subs(backprop.e, network.SOFTMAX_TERM), sp.exp(z) / S)
