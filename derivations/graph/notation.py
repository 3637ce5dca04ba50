"""The parts of index notation that SymPy lacks, and the shortest way to write a scalar formula."""

from functools import lru_cache, reduce
from typing import Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE

from derivations.stable import Sigmoid, stabilise

_MOST_TO_EXPAND = 24  # operations; multiplying out more takes long, and shortens nothing


def index(name: str) -> sp.Symbol:
    return sp.Symbol(name, integer=True, nonnegative=True)


class _Named(sp.Expr):  # type: ignore[misc]
    is_real = is_commutative = True
    place: float  # among the factors of a product

    def __new__(cls, name: Any, *arguments: sp.Expr) -> Any:
        return super().__new__(cls, sp.Symbol(str(name)), *arguments)

    @property
    def name(self) -> str:
        return str(self.args[0])

    @classmethod
    def class_key(cls) -> tuple[float, int, str]:
        return cls.place, 0, ""


class Entry(_Named):
    """x[n,d]: a tensor's name, and its subscripts."""

    place = 2.0


class Gradient(Entry):
    place = 1.5  # after numbers, and before all else


class Call(_Named):
    """sum(d, body): a name, the indices that it runs over, and its argument."""

    place = 9
    precedence = PRECEDENCE["Pow"] - 1


class Where(sp.Expr):  # type: ignore[misc]
    """a if test else b. SymPy would move a Piecewise's test out of the sum that binds its index."""

    is_real = is_commutative = True
    precedence = PRECEDENCE["Lambda"]

    def __new__(cls, test: sp.Basic, a: Any, b: Any) -> Any:
        a, b = sp.S(a), sp.S(b)
        if test in (sp.true, sp.false) or a == b:
            return b if test == sp.false else a
        return super().__new__(cls, test, a, b)


@lru_cache(maxsize=1024)
def shortest(expr: sp.Expr, definition: sp.Expr | None, name: sp.Symbol) -> sp.Expr:
    """Of several equal forms, that with the fewest operations. `name` stands for `definition`."""
    stable = stabilise(expr)
    textbook = stable.replace(
        lambda x: isinstance(x, Sigmoid) and x.args[0].could_extract_minus_sign(),
        lambda x: 1 - Sigmoid(-x.args[0]),
    )
    forms = [expr.replace(sp.sinh, lambda x: sp.tanh(x) * sp.cosh(x)), expr, stable, textbook]
    if textbook != stable and sp.count_ops(textbook) <= _MOST_TO_EXPAND:
        forms.append(sp.expand_mul(textbook))
    if definition is not None:
        forms = [x.subs(old, name) for old in (definition, stabilise(definition)) for x in forms]
    best = min([*forms, *map(sp.factor_terms, forms)], key=sp.count_ops)
    return best.replace(sp.Piecewise, _nested)


def _nested(*pieces: sp.Tuple) -> sp.Expr:
    *tested, (last, _) = pieces
    return reduce(
        lambda rest, x: Where(x[1].to_nnf(simplify=False), x[0], rest), reversed(tested), last
    )
