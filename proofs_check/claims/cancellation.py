"""A quick proof that an expression is zero, as a quotient of polynomials in its function calls."""

from functools import cache, reduce

import sympy as sp
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

Quotient = tuple[fmpq_mpoly, fmpq_mpoly]


def cancels(expression: sp.Expr) -> bool:
    """Whether it is zero with every call and symbol taken as an unknown of its own."""
    if not expression.is_commutative:
        return False
    count = 1 + 2 * (len(expression.atoms(sp.Symbol, sp.Function, sp.Pow, sp.NumberSymbol)))
    ring = fmpq_mpoly_ctx.get(("x", count))
    unknowns: dict[sp.Expr, fmpq_mpoly] = {}
    one = ring.constant(1)

    @cache
    def read(node: sp.Expr) -> Quotient:
        if node.is_Rational:
            return ring.constant(fmpq(int(node.p), int(node.q))), one
        if node.is_Add or node.is_Mul:
            return reduce(_sum if node.is_Add else _product, map(read, node.args))
        base, power = node.args if node.is_Pow else (node, sp.S.One)
        if isinstance(node, sp.exp):
            power, rest = node.exp.as_coeff_Mul()
            base = sp.exp(rest)
        if power.is_Integer and power != 1 and abs(power) <= 64:
            above, below = read(base)[:: 1 if power > 0 else -1]
            return above ** abs(int(power)), below ** abs(int(power))
        if not isinstance(node, sp.Symbol | sp.Function | sp.Pow | sp.NumberSymbol):
            raise ArithmeticError(node)  # a Float, an infinity, an unevaluated sum
        if node not in unknowns:
            unknowns[node] = ring.gen(len(unknowns))
        return unknowns[node], one

    try:
        above, below = read(expression)
    except ArithmeticError:
        return False
    return bool(above.is_zero() and not below.is_zero())


def _lowest_terms(above: fmpq_mpoly, below: fmpq_mpoly) -> Quotient:
    if below.is_zero():
        raise ZeroDivisionError
    common = above.gcd(below)
    return above / common, below / common


def _sum(a: Quotient, b: Quotient) -> Quotient:
    return _lowest_terms(a[0] * b[1] + b[0] * a[1], a[1] * b[1])


def _product(a: Quotient, b: Quotient) -> Quotient:
    return _lowest_terms(a[0] * b[0], a[1] * b[1])
