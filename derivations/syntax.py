"""The syntax of a user's expression, checked against a list and folded without `eval`.

Nothing here needs SymPy: the caller supplies the meaning of numbers, names and functions.
"""

import ast
import math
import operator
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from functools import reduce
from typing import Any

from derivations.errors import InputError, unknown_name
from derivations.process_state import warnings_ignored

MAX_LENGTH = 1000
MAX_DEPTH = 40

Meanings = Mapping[str, Any]

_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_CONNECTIVES: dict[type, Callable[[Any, Any], Any]] = {
    ast.And: operator.and_,
    ast.BitAnd: operator.and_,
    ast.Or: operator.or_,
    ast.BitOr: operator.or_,
}


def quoted(text: str) -> str:
    """An expression as messages show it, cut short if it is long."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def unreadable(text: str, reason: object) -> InputError:
    return InputError(f"Cannot read the expression {quoted(text)}. {reason}")


def interpret(text: str, names: Meanings, functions: Meanings) -> Any:
    """The value of `text`, given the meaning of every name and function that it may use.

    Three entries of `functions` are syntax and cannot be called by name: "<number>" takes a
    Fraction, "<power>" a base and an exponent, and the optional "<cases>" takes
    (value, condition) pairs.
    """
    try:
        return Reader(names, functions).value(_parse(text), 0)
    except InputError as error:
        raise unreadable(text, error) from None


def _parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise InputError(f"It is longer than {MAX_LENGTH} characters; shorten it.")
    if "^" in text:
        raise InputError("Write a power as a**b, not a^b.")
    try:
        with warnings_ignored():  # of spellings such as 1if
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else "it is malformed"
        raise InputError(f"Write it as in Python, such as 2*t + 1 ({reason}).") from None


def _listed(names: Collection[str]) -> list[str]:
    return [name for name in names if name.islower() and name.isidentifier()]


class Reader:
    """Folds an expression's tree. The reader of formulas adds tensors to it."""

    comparisons = COMPARISONS

    def __init__(self, names: Meanings, functions: Meanings) -> None:
        self.names = names
        self.functions = functions

    def value(self, node: ast.expr, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise InputError(f"It is nested more than {MAX_DEPTH} deep; flatten it.")
        depth += 1
        match node:
            case ast.Constant(int() | float() as number) if not isinstance(number, bool):
                if abs(number) > 1e308:
                    raise InputError("A number in it is too large for float64.")
                return self.functions["<number>"](Fraction(repr(number)))
            case ast.Name(name) if name in self.names:
                return self.names[name]
            case ast.Name(name) if name in self.functions:
                raise InputError(f"{name} is a function: give it an argument, as in {name}(...).")
            case ast.Name(name):
                raise unknown_name("variable", name, _listed(self.names))
            case ast.UnaryOp(ast.USub(), operand):
                return -self.value(operand, depth)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.value(operand, depth)
            case ast.BinOp(left, ast.Pow(), right):
                return self.functions["<power>"](self.value(left, depth), self.value(right, depth))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)](self.value(left, depth), self.value(right, depth))
            case ast.IfExp(test, body, other) | ast.Call(
                ast.Name("where"), [test, body, other], []
            ):
                return self.cases([(body, test), (other, ast.Constant(True))], depth)
            case ast.Call(ast.Name("Piecewise"), pairs, []):
                return self.cases([self.pair(pair) for pair in pairs], depth)
            case ast.Call(ast.Name(name), arguments, []):
                return self.call(name, [self.value(argument, depth) for argument in arguments])
            case ast.Call(ast.Attribute(_, name)) | ast.Attribute(_, name):
                raise InputError(f"Write {name} with no prefix; attributes are not allowed.")
        raise InputError(
            f"{quoted(ast.unparse(node))} is not allowed. Use numbers, + - * / **, functions "
            "and 'a if t < 0 else b'."
        )

    def call(self, name: str, arguments: list[Any]) -> Any:
        if name not in self.functions:
            raise unknown_name("function", name, _listed(self.functions))
        wanted = 2 if name.lower() in ("max", "min", "maximum", "minimum") else 1
        if len(arguments) != wanted:
            raise InputError(f"{name} takes {wanted} argument(s), not {len(arguments)}.")
        return self.functions[name](*arguments)

    @staticmethod
    def pair(node: ast.expr) -> tuple[ast.expr, ast.expr]:
        match node:
            case ast.Tuple([value, condition]):
                return value, condition
        raise InputError("Piecewise takes (value, condition) pairs.")

    def cases(self, pairs: list[tuple[ast.expr, ast.expr]], depth: int) -> Any:
        if "<cases>" not in self.functions:
            raise InputError("Conditions are not allowed here.")
        read = [(self.value(value, depth), self.condition(test, depth)) for value, test in pairs]
        if not read or read[-1][1] is not True:
            raise InputError("End Piecewise with (value, True), so that it covers every number.")
        return self.functions["<cases>"](*read)

    def condition(self, node: ast.expr, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise InputError(f"It is nested more than {MAX_DEPTH} deep; flatten it.")
        depth += 1
        match node:
            case ast.Constant(True):
                return True
            case ast.Compare(first, ops, rest) if all(type(op) in self.comparisons for op in ops):
                sides = [self.value(side, depth) for side in (first, *rest)]
                links = zip(ops, sides, sides[1:], strict=False)
                tests = [self.comparisons[type(op)](a, b) for op, a, b in links]
                return reduce(operator.and_, tests)
            case ast.BoolOp(op, parts):
                return reduce(_CONNECTIVES[type(op)], [self.condition(p, depth) for p in parts])
            case ast.BinOp(left, op, right) if type(op) in _CONNECTIVES:
                both = self.condition(left, depth), self.condition(right, depth)
                return _CONNECTIVES[type(op)](*both)
        raise InputError(f"{quoted(ast.unparse(node))} is not a condition. Use <, <=, > or >=.")


def arithmetic(text: str, **values: float) -> float:
    """The float value of an arithmetic expression in the named values; NaN where undefined."""
    try:
        functions = {"<number>": float, "<power>": math.pow, "sqrt": math.sqrt}
        return float(interpret(text, values, functions))
    except InputError:
        raise
    except (ArithmeticError, ValueError):
        return math.nan
