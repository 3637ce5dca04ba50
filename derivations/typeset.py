"""Formulas as linear text and as LaTeX."""

from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from derivations.stable import Primitive
from derivations.symbols import lam


def as_text(formula: sp.Expr) -> str:
    return str(_Text({"full_prec": False}).doprint(_with_decimals(formula))).replace("**", "^")


def as_cases(formula: sp.Expr) -> list[str]:
    """One line for each piece of the formula."""
    if not isinstance(formula, sp.Piecewise):
        return [as_text(formula)]
    return [
        f"{as_text(piece)}  {'otherwise' if where is sp.true else f'if {as_text(where)}'}"
        for piece, where in formula.args
    ]


def as_latex(formula: sp.Expr) -> str:
    words = {sp.Symbol(word): rf"\mathrm{{{word}}}" for word in ("cost", "data")}
    return str(
        _Latex({"symbol_names": {lam: r"\lambda", **words}}).doprint(_with_decimals(formula))
    )


def _with_decimals(formula: sp.Expr) -> sp.Expr:
    """Long fractions, such as SELU's constants, as decimals of up to 17 digits."""
    long = [number for number in formula.atoms(sp.Rational) if number.q > 10_000]
    return formula.xreplace({number: sp.Float(number, 17) for number in long})


def _terms(total: sp.Expr) -> list[sp.Expr]:
    """SymPy's order, but with the penalty R last, as on paper."""
    return sorted(total.as_ordered_terms(), key=lambda term: term == sp.Symbol("R"))


class _Text(StrPrinter):  # type: ignore[misc]
    def _as_ordered_terms(self, expr: sp.Expr, order: Any = None) -> list[sp.Expr]:
        return _terms(expr)

    def _print_Function(self, call: sp.Expr) -> str:
        if isinstance(call, Primitive):
            return f"{type(call).__name__.lower()}({self._print(call.args[0])})"
        return str(super()._print_Function(call))

    def _print_Mul(self, product: sp.Expr) -> str:
        """A sum's factor stands before it."""
        factor, total = product.as_independent(sp.Sum)
        if isinstance(total, sp.Sum):
            return f"{self.parenthesize(factor, PRECEDENCE['Mul'] - 1)} * {self._print(total)}"
        if product.has(sp.Derivative) and all(each.is_Derivative for each in product.args):
            return " * ".join(map(self._print, product.args))
        return str(super()._print_Mul(product))

    def _print_Sum(self, total: sp.Sum) -> str:
        ranges = (
            f"sum[{index}={low}..{self._print(high)}]"
            for index, low, high in reversed(total.limits)
        )
        return f"{' '.join(ranges)} {self.parenthesize(total.function, PRECEDENCE['Add'])}"

    def _print_Piecewise(self, cases: sp.Piecewise) -> str:
        *guarded, (last, _) = cases.args
        pieces = "".join(f"{self._print(a)} if {self._print(where)} else " for a, where in guarded)
        return f"({pieces}{self._print(last)})"

    def _print_Derivative(self, derivative: sp.Derivative) -> str:
        function = derivative.expr
        return f"d{function.func if function.args else function}/d{derivative.variables[0]}"

    def _print(self, expr: Any, **settings: Any) -> str:
        """An entry has no spaces, so that no line breaks inside it. SymPy offers it no hook."""
        text = str(super()._print(expr, **settings))
        return text.replace(" ", "") if isinstance(expr, sp.Indexed) else text

    def _print_Transpose(self, matrix: sp.Transpose) -> str:
        return f"{self._print(matrix.arg)}^T"


class _Latex(LatexPrinter):  # type: ignore[misc]
    def _as_ordered_terms(self, expr: sp.Expr, order: Any = None) -> list[sp.Expr]:
        return _terms(expr)

    def _hprint_Function(self, name: str) -> str:
        primitives = {primitive.__name__ for primitive in Primitive.__subclasses__()}
        return str(super()._hprint_Function(name.lower() if name in primitives else name))

    def _print_Derivative(self, derivative: sp.Derivative) -> str:
        function, variable = map(self._print, (derivative.expr, derivative.variables[0]))
        return rf"\frac{{\partial {function}}}{{\partial {variable}}}"

    def _print_Mul(self, product: sp.Expr) -> str:
        factor, total = product.as_independent(sp.Sum)
        if isinstance(total, sp.Sum):
            return f"{self.parenthesize(factor, PRECEDENCE['Add'])} {self._print(total)}"
        return str(super()._print_Mul(product))

    def _print_MatrixSymbol(self, matrix: sp.MatrixSymbol) -> str:
        return r"\mathbf{1}" if matrix.name == "ones" else str(self._print(sp.Symbol(matrix.name)))
