"""Numerically stable forms, as rewrite rules. The claims prove each rule; `stabilise` applies them.

An expression that no rule fits is left as it stands.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import sympy as sp

from derivations.symbols import t


class Primitive(sp.Function):  # type: ignore[misc]
    """A function that kernels evaluate without overflow or cancellation. SymPy leaves it alone."""

    definition: ClassVar[sp.Expr]
    is_real = True


class Sigmoid(Primitive):
    definition = 1 / (1 + sp.exp(-t))


class Softplus(Primitive):
    definition = sp.log(1 + sp.exp(t))


class Expm1(Primitive):
    definition = sp.exp(t) - 1


class Log1p(Primitive):
    definition = sp.log(1 + t)


class Erfc(Primitive):
    """SymPy's own erfc(-t) becomes 2 - erfc(t), which brings the cancellation back."""

    definition = 1 - sp.erf(t)


@dataclass(frozen=True)
class Rule:
    """Two equal expressions in t, of which the second is safe in floating point."""

    name: str
    definition: sp.Expr
    stable: sp.Expr


RULES: tuple[Rule, ...] = (
    Rule("sigmoid", 1 / (1 + sp.exp(t)), Sigmoid(-t)),
    Rule("exp-times-sigmoid", sp.exp(t) * Sigmoid(-t), Sigmoid(t)),
    Rule("one-minus-sigmoid", 1 - Sigmoid(t), Sigmoid(-t)),
    Rule("softplus", sp.log(1 + sp.exp(t)), Softplus(t)),
    Rule("log-sigmoid", sp.log(Sigmoid(t)), -Softplus(-t)),
    Rule("one-minus-tanh-squared", 1 - sp.tanh(t) ** 2, 4 * Sigmoid(2 * t) * Sigmoid(-2 * t)),
    Rule("one-plus-tanh", 1 + sp.tanh(t), 2 * Sigmoid(2 * t)),
    Rule("one-plus-erf", 1 + sp.erf(t), Erfc(-t)),
    Rule("expm1", sp.exp(t) - 1, Expm1(t)),
    Rule("log1p", sp.log(1 + t), Log1p(t)),
    Rule(
        "log-cosh",
        sp.log(sp.cosh(t)),
        # The outer pieces would cancel near 0, and the middle one would overflow far from it.
        sp.Piecewise(
            (Softplus(2 * t) - t - sp.log(2), t < -1),
            (Softplus(-2 * t) + t - sp.log(2), t > 1),
            (Log1p(-Expm1(t) * Expm1(-t) / 2), True),
        ),
    ),
    Rule("sinh-over-cosh", sp.sinh(t) / sp.cosh(t), sp.tanh(t)),
)


def unfold(expr: sp.Expr) -> sp.Expr:
    """Replace every primitive by its definition."""
    return expr.replace(
        lambda node: isinstance(node, Primitive),
        lambda node: node.definition.xreplace({t: node.args[0]}),
    )


def stabilise(expr: sp.Expr) -> sp.Expr:
    """Apply the rules from the leaves up, until none fits."""
    if not expr.args:
        return expr
    arguments = [stabilise(argument) for argument in expr.args]
    node = expr if arguments == list(expr.args) else expr.func(*arguments)
    if not (node.is_Add or node.is_Mul or node.is_Pow or isinstance(node, sp.log)):
        return node
    present, candidates = _functions(node), _arguments(node)
    for rule in (each for each in RULES if _functions(each.definition) <= present):
        for argument in candidates:
            old, new = (side.xreplace({t: argument}) for side in (rule.definition, rule.stable))
            rewritten = _replace(node, old, new) if old.func == rule.definition.func else None
            if rewritten is not None:
                return stabilise(rewritten)
    return node


def _functions(expr: sp.Expr) -> set[type]:
    return {call.func for call in expr.atoms(sp.Function)}


def _arguments(node: sp.Expr, reach: int = 3) -> list[sp.Expr]:
    """What a rule's t could stand for in `node`: the arguments of the functions near its top."""

    def near(part: sp.Expr, depth: int) -> Iterator[sp.Expr]:
        if isinstance(part, sp.exp | sp.tanh | sp.cosh | sp.erf | Sigmoid):
            yield from (part.args[0], -part.args[0])
        elif depth:
            for argument in part.args:
                yield from near(argument, depth - 1)

    found = list(near(node, reach))
    if isinstance(node, sp.log) and node.args[0].as_coeff_Add()[0] == 1:
        found.append(node.args[0] - 1)
    return [argument for argument in dict.fromkeys(found) if argument.free_symbols]


def _replace(node: sp.Expr, old: sp.Expr, new: sp.Expr) -> sp.Expr | None:
    """`node` with a multiple of the sum `old`, or a power of the product `old`, replaced."""
    if old.is_Add:
        terms = sp.Add.make_args(node)
        constant, varying = old.as_coeff_Add()
        for term in terms:
            multiple = term / constant
            if multiple * varying in terms:
                return node - term - multiple * varying + multiple * new
        return None
    if old.is_Mul or old.is_Pow:
        held = dict(_factors(node))
        times = [held.get(base, 0) / power for base, power in _factors(old)]
        if all(count.is_Integer and count > 0 for count in times):
            return node / old ** min(times) * new ** min(times)
        return None
    return new if node == old else None


def _factors(product: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
    # Not `as_powers_dict`, which splits exp(t) into e and t.
    return [f.args if f.is_Pow else (f, sp.S.One) for f in sp.Mul.make_args(product)]
