"""The scalar expression of a `Map`, as a list of steps that any arithmetic can take."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import sympy as sp

from derivations.errors import InputError
from derivations.graph.nodes import slot
from derivations.stable import stabilise

# The method to call, the earlier results to give it, and its further arguments.
Step = tuple[str, tuple[int, ...], tuple[Any, ...]]


@lru_cache(maxsize=4096)
def _steps(expr: sp.Expr, count: int) -> tuple[list[Step], int]:
    steps: list[Step] = []
    places: dict[Any, int] = {slot(k): k for k in range(count)}

    def emit(method: str, operands: Sequence[int], *more: Any) -> int:
        step = (method, tuple(operands), more)
        if step not in places:
            places[step] = count + len(steps)
            steps.append(step)
        return places[step]

    def visit(node: sp.Basic) -> int:
        if node not in places:
            places[node] = value(node) if isinstance(node, sp.Expr) else condition(node)
        return places[node]

    def value(node: sp.Expr) -> int:
        if node.is_number:
            real = node.evalf(30)
            return emit("number", (), float(real) if real.is_extended_real else float("nan"))
        if node.is_Add:
            return reduce(lambda a, b: emit("add", (a, b)), map(visit, node.args))
        if node.is_Mul:
            constant = sp.Mul(*(factor for factor in node.args if factor.is_number))
            factors = [factor for factor in node.args if not factor.is_number]
            return emit("product", list(map(visit, [constant, *factors][constant == 1 :])))
        if node.is_Pow and node.exp.is_number:
            return emit("power", [visit(node.base)], float(node.exp))
        if node.is_Pow:
            return emit("function", list(map(visit, node.args)), "power")
        if isinstance(node, sp.Piecewise):
            result = visit(sp.nan)
            for piece, test in reversed(node.args):
                chosen = visit(piece)
                result = (
                    chosen if test == sp.true else emit("select", (visit(test), chosen, result))
                )
            return result
        return emit("function", list(map(visit, node.args)), type(node).__name__.lower())

    def condition(node: sp.Basic) -> int:
        if node.is_Relational:
            return emit("compare", list(map(visit, node.args)), node.rel_op)
        if isinstance(node, sp.And | sp.Or):
            method = "both" if isinstance(node, sp.And) else "either"
            return reduce(lambda a, b: emit(method, (a, b)), map(visit, node.args))
        if (plain := node.to_nnf(simplify=False)) == node:
            raise InputError(f"Cannot decide {node}. Join comparisons with `and` and `or`.")
        return visit(plain)

    may_cancel = expr.has(sp.exp, sp.log, sp.tanh, sp.cosh, sp.erf)
    result = visit(stabilise(expr) if may_cancel else expr)
    return steps, result


def evaluated(expr: sp.Expr, operands: Sequence[Any], arithmetic: Any) -> Any:
    """`expr` in its stable form, by the methods of `arithmetic` that the steps name."""
    steps, result = _steps(expr, len(operands))
    values = list(operands)
    for method, places, more in steps:
        values.append(getattr(arithmetic, method)(*more, *(values[k] for k in places)))
    return values[result]
