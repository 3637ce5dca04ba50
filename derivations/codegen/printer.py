"""Prints a SymPy expression as a straight-line scalar function.

Both sides of a `select` are evaluated, which lets loops vectorise. The side not chosen may be
inf or NaN without harm, so subexpressions are safely shared between the pieces.
"""

import math
from collections.abc import Sequence

import sympy as sp
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from derivations.errors import InputError
from derivations.stable import Primitive


class Printer(StrPrinter):  # type: ignore[misc]
    def _print(self, expr: sp.Basic, **kwargs: object) -> str:
        if isinstance(expr, sp.Expr) and expr.is_number:
            return _literal(expr)
        return str(super()._print(expr, **kwargs))

    def parenthesize(self, item: sp.Basic, level: int, strict: bool = False) -> str:
        if isinstance(item, sp.Expr) and item.is_number:
            return _literal(item)
        return str(super().parenthesize(item, level, strict))

    def _print_Add(self, expr: sp.Add, order: str | None = None) -> str:
        terms = sorted(expr.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())
        text = self._print(terms[0])
        for term in terms[1:]:
            sign, size = (" - ", -term) if term.could_extract_minus_sign() else (" + ", term)
            text += sign + self.parenthesize(size, PRECEDENCE["Add"])
        return text

    def _print_Mul(self, expr: sp.Mul) -> str:
        factors = expr.as_ordered_factors()
        constant = sp.Mul(*(f for f in factors if f.is_number))
        varying = [f for f in factors if not f.is_number]
        below = [f.base**-f.exp for f in varying if _is_reciprocal(f)]
        above = [f for f in varying if not _is_reciprocal(f)]
        size = -constant if constant.is_negative else constant  # abs() would make i real
        if size != 1 or not above:
            above.insert(0, size)
        text = "*".join(self.parenthesize(f, PRECEDENCE["Mul"]) for f in above)
        text += "".join("/" + self.parenthesize(f, PRECEDENCE["Mul"]) for f in below)
        return "-" + text if constant.is_negative else text

    def _print_Pow(self, expr: sp.Pow, rational: bool = False) -> str:
        if _is_reciprocal(expr):
            return f"real(1.0)/{self.parenthesize(expr.base**-expr.exp, PRECEDENCE['Mul'])}"
        if expr.exp == sp.S.Half:
            return f"sqrt({self._print(expr.base)})"
        if expr.exp.is_Integer and expr.exp <= 4:
            factor = self.parenthesize(expr.base, PRECEDENCE["Mul"])
            return "(" + "*".join([factor] * int(expr.exp)) + ")"
        return f"power({self._print(expr.base)}, {self._print(expr.exp)})"

    def _print_Function(self, expr: sp.Function) -> str:
        name = type(expr).__name__
        name = name.lower() if isinstance(expr, Primitive | sp.Abs) else name
        return f"{name}({', '.join(map(self._print, expr.args))})"

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        text = "real(0.0)/real(0.0)"  # where no piece applies
        for value, condition in reversed(expr.args):
            piece = self._print(value)
            always = condition == sp.true
            text = piece if always else f"select({self._print(condition)}, {piece}, {text})"
        return text

    def _print_Relational(self, expr: sp.Rel) -> str:
        if isinstance(expr, sp.Eq | sp.Ne):  # SymPy merges <= and >= into these
            left, right = self._print(expr.lhs), self._print(expr.rhs)
            both = "({0} <= {1}) & ({0} >= {1})", "({0} < {1}) | ({0} > {1})"
            return both[isinstance(expr, sp.Ne)].format(left, right)
        return f"{self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)}"

    def _print_And(self, expr: sp.And) -> str:
        return " & ".join(sorted(f"({self._print(part)})" for part in expr.args))

    def _print_Or(self, expr: sp.Or) -> str:
        return " | ".join(sorted(f"({self._print(part)})" for part in expr.args))

    def _print_ITE(self, expr: sp.ITE) -> str:
        return self._print(expr.to_nnf())


def _is_reciprocal(factor: sp.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_number and factor.exp.is_negative)


def _literal(number: sp.Expr) -> str:
    value = number.evalf(40)
    if not (value.is_real and math.isfinite(value)):
        raise InputError(
            "A constant in the expression or in its slope is not a real number within the range "
            "of float64; rescale it."
        )
    return f"real({float(value)!r})"


def function(name: str, arguments: Sequence[sp.Symbol], expr: sp.Expr) -> str:
    """The source of `name(*arguments)`, with its operation count."""
    expr = sp.S(expr)
    shared, result = _shared_calls(expr)
    printer = Printer()
    count = sum(int(sp.count_ops(part)) for part in (*(value for _, value in shared), result))
    lines = [
        "@formula",
        f"def {name}({', '.join(map(str, arguments))}):  # operations: {count}",
        *(f"    {symbol} = {printer.doprint(value)}" for symbol, value in shared),
        f"    return {printer.doprint(result)}",
    ]
    return "\n".join(lines) + "\n"


def _shared_calls(expr: sp.Expr) -> tuple[list[tuple[sp.Symbol, sp.Expr]], sp.Expr]:
    """Name each function call that occurs twice. The compiler merges the plain arithmetic."""
    common, (result,) = sp.cse(expr, sp.numbered_symbols("common", real=True))
    shared: list[tuple[sp.Symbol, sp.Expr]] = []
    meanings: dict[sp.Symbol, sp.Basic] = {}
    for symbol, value in common:
        meanings[symbol] = value = value.xreplace(meanings)
        if value.is_Function and isinstance(value, sp.Expr) and not value.is_number:
            meanings[symbol] = sp.Symbol(f"v{len(shared)}", real=True)
            shared.append((meanings[symbol], value))
    return shared, result.xreplace(meanings)
