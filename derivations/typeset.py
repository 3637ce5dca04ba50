"""Formulas as linear text and as LaTeX."""

import re
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter, greek_letters_set
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from derivations.graph.notation import Call, Entry, Gradient, Where
from derivations.graph.sizes import Quotient
from derivations.stable import Primitive


def as_text(formula: sp.Expr) -> str:
    """As a paper writes it, with ^ for a power."""
    return str(_Text({"full_prec": False}).doprint(_with_decimals(formula))).replace("**", "^")


def as_formula(formula: sp.Expr) -> str:
    """In index notation, as `layer` reads it."""
    text = _Text({"full_prec": False}).doprint(_with_decimals(formula))
    spaced = re.sub(r"(?<![ */])[*/](?![*/])", r" \g<0> ", text)
    # An entry has no spaces, so that no line breaks inside it. Nor has a fraction.
    entry = r"\[(?:[^][]|\[(?:[^][]|\[[^][]*])*])*]|\(\d+ / \d+\)"
    return re.sub(entry, lambda found: found[0].replace(" ", ""), spaced)


def as_latex(formula: sp.Expr) -> str:
    floors = formula.replace(Quotient, lambda a, b: sp.floor(a / b, evaluate=False))
    return str(_Latex().doprint(_with_decimals(floors)))


def _with_decimals(formula: sp.Expr) -> sp.Expr:
    """Long fractions, such as SELU's constants, as decimals of up to 17 digits."""
    long = [number for number in formula.atoms(sp.Rational) if number.q > 10_000]
    return formula.xreplace({number: sp.Float(repr(float(number))) for number in long})


def terms(total: sp.Expr) -> list[sp.Expr]:
    """As on paper: a positive term first, and constants, lone entries and the penalty R last."""
    found = sorted(
        total.as_ordered_terms(),
        key=lambda x: (x.is_number or "R" in map(str, x.atoms()), isinstance(x, Entry)),
    )
    first = min(found, key=lambda x: x.could_extract_minus_sign())
    return sorted(found, key=lambda x: x != first)


class _Text(StrPrinter):  # type: ignore[misc]
    def _as_ordered_terms(self, expr: sp.Expr, order: Any = None) -> list[sp.Expr]:
        return terms(expr)

    def _print_Function(self, call: sp.Expr) -> str:
        name = type(call).__name__
        name = name.lower() if isinstance(call, Primitive | sp.Min) else name
        return f"{name}({self.stringify(call.args, ', ')})"

    _print_LatticeOp = _print_Function

    def _print_Mul(self, product: sp.Expr) -> str:
        """A sum's factor stands before it."""
        factor, total = product.as_independent(sp.Sum)
        if isinstance(total, sp.Sum):
            return f"{self.parenthesize(factor, PRECEDENCE['Mul'] - 1)} * {self._print(total)}"
        return str(super()._print_Mul(product))

    def _print_Sum(self, total: sp.Sum) -> str:
        ranges = (
            f"sum[{index}={low}..{self._print(high)}]"
            for index, low, high in reversed(total.limits)
        )
        return f"{' '.join(ranges)} {self.parenthesize(total.function, PRECEDENCE['Add'])}"

    def _print(self, expr: Any, **settings: Any) -> str:
        match expr:
            case sp.Indexed():  # with no spaces, so that no line breaks inside it
                return str(super()._print(expr)).replace(" ", "")
            case Entry(args=[name, *at]):
                return f"{name}[{self.stringify(at, ',')}]" if at else str(name)
            case Call(args=[name, *rest]):
                return f"{name}({', '.join(map(self._print, rest))})"
            case Where(args=[test, a, b]):
                first = self.parenthesize(a, Where.precedence)
                return f"{first} if {self._print(test)} else {self._print(b)}"
            case Quotient() | sp.Rel() | sp.And() | sp.Or():
                word = getattr(expr, "rel_op", type(expr).__name__.lower())
                if isinstance(expr, Quotient):
                    return str(self.stringify(expr.args, " // ", PRECEDENCE["Mul"]))
                return str(self.stringify(expr.args, f" {word} ", PRECEDENCE["And"]))
            case sp.Tuple():
                return str(self.stringify(expr, ", "))
        return "exp(1)" if expr is sp.E else str(super()._print(expr, **settings))


class _Latex(LatexPrinter):  # type: ignore[misc]
    def _as_ordered_terms(self, expr: sp.Expr, order: Any = None) -> list[sp.Expr]:
        return terms(expr)

    def _hprint_Function(self, name: str) -> str:
        primitives = {primitive.__name__ for primitive in Primitive.__subclasses__()}
        return str(super()._hprint_Function(name.lower() if name in primitives else name))

    def _print_Mul(self, product: sp.Expr) -> str:
        factor, total = product.as_independent(sp.Sum)
        if isinstance(total, sp.Sum):
            return f"{self.parenthesize(factor, PRECEDENCE['Add'])} {self._print(total)}"
        return str(super()._print_Mul(product))

    def _needs_mul_brackets(self, expr: sp.Expr, first: bool = False, last: bool = False) -> bool:
        return isinstance(expr, Where) or bool(super()._needs_mul_brackets(expr, first, last))

    def _print(self, expr: Any, **settings: Any) -> str:
        match expr:
            case sp.Symbol(name=name):
                return _letters(name)
            case Entry(args=[name, *at]):
                is_gradient = isinstance(expr, Gradient)
                stem = rf"d{{{_letters(name.name[1:])}}}" if is_gradient else _letters(name.name)
                return f"{{{stem}}}_{{{','.join(map(self._print, at))}}}" if at else stem
            case Call(args=[name, *over, body]):
                word = r"\sum" if name.name == "sum" else rf"\mathop{{{_letters(name.name)}}}"
                below = ",".join(map(self._print, over))
                return rf"{word}_{{{below}}}\left({self._print(body)}\right)"
            case Where(args=[test, a, b]):
                a, test, b = map(self._print, (a, test, b))
                return rf"\begin{{cases}}{a} & {test} \\ {b} & \text{{else}}\end{{cases}}"
            case sp.Tuple():
                return r",\; ".join(map(self._print, expr))
        return str(super()._print(expr, **settings))


def _letters(name: str) -> str:
    """A name in LaTeX. pdflatex knows no letter beyond ASCII, so its code stands for it."""
    name = {"lam": "lambda", "inf": "infty"}.get(name, name)
    if name in {*greek_letters_set, "Theta", "infty"} - {"omicron", "lamda"}:
        return f"\\{name}"
    if re.fullmatch(r"[a-zA-Z]\d*", name):
        return f"{name[0]}_{{{name[1:]}}}" if name[1:] else name
    plain = name.encode("ascii", "backslashreplace").decode().replace("\\", "").replace("_", r"\_")
    return rf"\mathrm{{{plain}}}"
