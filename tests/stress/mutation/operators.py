"""The small changes that may be made to one node of a syntax tree."""

import ast
from collections.abc import Iterator
from copy import copy
from typing import Any, TypeVar

_Node = TypeVar("_Node", bound=ast.AST)


def _both_ways(*pairs: tuple[Any, Any]) -> dict[Any, Any]:
    return dict(pairs) | {b: a for a, b in pairs}


_OPPOSITE = _both_ways(
    (ast.Add, ast.Sub),
    (ast.Mult, ast.Div),
    (ast.BitAnd, ast.BitOr),
    (ast.LShift, ast.RShift),
    (ast.And, ast.Or),
    (ast.Lt, ast.Gt),
    (ast.LtE, ast.GtE),
    (ast.Eq, ast.NotEq),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
) | {ast.Pow: ast.Mult, ast.FloorDiv: ast.Mult, ast.Mod: ast.FloorDiv}
_OTHER_EDGE = _both_ways((ast.Lt, ast.LtE), (ast.Gt, ast.GtE))
_OPPOSITE_NAME = _both_ways(
    ("min", "max"),
    ("minimum", "maximum"),
    ("fmin", "fmax"),
    ("any", "all"),
    ("floor", "ceil"),
    ("low", "high"),
)
_COMMUTING = ast.Add | ast.Mult | ast.BitAnd | ast.BitOr


def _with(node: _Node, **fields: Any) -> _Node:
    changed = copy(node)
    vars(changed).update(fields)
    return changed


def replacements(node: ast.AST) -> Iterator[ast.AST]:
    """What a slip could have put in the place of `node`."""
    if type(operator := getattr(node, "op", None)) in _OPPOSITE:
        yield _with(node, op=_OPPOSITE[type(operator)]())
    match node:
        case ast.BinOp(left, operator, right) if not isinstance(operator, ast.MatMult):
            yield from (left, right) if isinstance(operator, _COMMUTING) else (left,)
        case ast.BoolOp(_, values):
            for i in range(len(values)):
                yield _with(node, values=values[:i] + values[i + 1 :])
        case ast.Compare(_, operators):
            for i, old in enumerate(map(type, operators)):
                for new in (table[old] for table in (_OPPOSITE, _OTHER_EDGE) if old in table):
                    yield _with(node, ops=[*operators[:i], new(), *operators[i + 1 :]])
        case ast.UnaryOp(_, operand):
            yield operand
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value)):
            yield ast.Constant(value + 1)
            yield ast.Constant(value - 1) if value else ast.UnaryOp(ast.USub(), ast.Constant(1))
        case ast.Constant(float(value)):
            yield from map(ast.Constant, (value * 2, value / 2) if value else (1.0,))
        case ast.Attribute(_, name, ast.Load()) if name in _OPPOSITE_NAME:
            yield _with(node, attr=_OPPOSITE_NAME[name])
        case ast.Call(ast.Name("min" | "max" | "any" | "all" as name)):
            yield _with(node, func=ast.Name(_OPPOSITE_NAME[name]))
        case ast.Call(ast.Name("abs" | "Abs") | ast.Attribute(_, "abs"), [argument]):
            yield argument
        case ast.Call(ast.Name("up" | "down"), [argument]):  # rounding to the nearest instead
            yield ast.Call(ast.Name("float"), [argument], [])
        case ast.If(test) | ast.IfExp(test) | ast.While(test):
            yield _with(node, test=ast.UnaryOp(ast.Not(), test))
        case ast.Expr() | ast.AugAssign() | ast.Raise() | ast.Break() | ast.Return(None):
            yield ast.Pass()
        case ast.Assign([ast.Attribute() | ast.Subscript()]):
            yield ast.Pass()
        case ast.Assign([ast.Name(name)], value) if _mentions(value, name):
            yield ast.Pass()  # dropping a name's first value would only be a NameError


def _mentions(node: ast.AST, name: str) -> bool:
    return any(isinstance(part, ast.Name) and part.id == name for part in ast.walk(node))
