"""J written out in full for one small shape. It shares nothing with the graph, on purpose."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import sympy as sp

from derivations import network, symbols
from derivations.activations import ACTIVATIONS
from derivations.losses import LOSSES
from derivations.symbols import h, lam, t, y


class rho_slope(sp.Function):  # type: ignore[misc]
    """The derivative of `rho`."""

    is_real = True


class rho(sp.Function):  # type: ignore[misc]
    """An activation of which nothing is known, except that it has a derivative."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return rho_slope(*self.args)


class logit(sp.Function):  # type: ignore[misc]
    """The identity, which keeps SymPy from spreading a logit's terms through what is around it."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.One


def _matrix(name: str, rows: int, columns: int) -> sp.Matrix:
    return sp.Matrix(rows, columns, lambda i, j: sp.Symbol(f"{name}_{i}_{j}", real=True))


def _at(formula: sp.Expr) -> Callable[[sp.Expr], sp.Expr]:
    return lambda argument: formula.xreplace({t: argument})


@dataclass(frozen=True)
class Expanded:
    """A network whose every weight, input and label is a symbol. Samples are columns.

    The defaults are equation (5) with an unknown hidden activation. An `output` of None is the
    softmax.
    """

    sizes: tuple[int, ...]
    m: int
    hidden: sp.Expr = field(default=rho(t))
    output: sp.Expr | None = ACTIVATIONS["sigmoid"]
    distance: sp.Expr = LOSSES["cross-entropy"]
    data_weight: sp.Expr = network.REDUCTIONS["mean"]
    penalty_factor: sp.Expr = lam / (2 * symbols.m)
    penalize_bias: bool = False

    def __str__(self) -> str:
        return f"{'-'.join(map(str, self.sizes))} network, m = {self.m}"

    @cached_property
    def thetas(self) -> list[sp.Matrix]:
        shapes = enumerate(pairwise(self.sizes), 1)
        return [_matrix(f"theta{layer}", units, fan_in + 1) for layer, (fan_in, units) in shapes]

    @cached_property
    def X(self) -> sp.Matrix:
        return _matrix("x", self.sizes[0], self.m)

    @cached_property
    def Y(self) -> sp.Matrix:
        return _matrix("y", self.sizes[-1], self.m)

    @cached_property
    def outputs(self) -> sp.Matrix:
        values = self.X
        for theta in self.thetas:
            logits = (theta * sp.Matrix.vstack(sp.ones(1, self.m), values)).applyfunc(logit)
            values = logits.applyfunc(_at(self.hidden))
        if self.output is not None:
            return logits.applyfunc(_at(self.output))
        terms = logits.applyfunc(sp.exp)
        return sp.Matrix(*terms.shape, lambda k, i: terms[k, i] / sum(terms[:, i]))

    @cached_property
    def J(self) -> sp.Expr:
        pairs = zip(self.outputs, self.Y, strict=True)
        costs = [self.distance.xreplace({h: output, y: label}) for output, label in pairs]
        weights = [entry for theta in self.thetas for entry in theta[:, self._first_penalised :]]
        return network.objective(costs, weights, *self._factors)

    @cached_property
    def gradient(self) -> list[sp.Matrix]:
        """J differentiated in each weight, with no thought of layers."""
        return [theta.applyfunc(self.J.diff) for theta in self.thetas]

    @property
    def _first_penalised(self) -> int:
        return 0 if self.penalize_bias else 1

    @property
    def _factors(self) -> tuple[sp.Expr, sp.Expr]:
        counts = {symbols.m: self.m, symbols.K: self.sizes[-1]}
        return self.data_weight.subs(counts), self.penalty_factor.subs(counts)


def name_units(*expressions: sp.Expr) -> list[sp.Expr]:
    """The expressions with a symbol for each distinct logit, value of rho and slope of rho.

    What is true for all values of these symbols is true for every rho.
    """
    calls = {call for each in expressions for call in each.atoms(logit, rho, rho_slope)}
    names = {
        call: sp.Symbol(f"{call.func}_{index}", real=True)
        for index, call in enumerate(sorted(calls, key=sp.default_sort_key))
    }
    return [each.xreplace(names) for each in expressions]
