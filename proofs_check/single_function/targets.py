"""What a function is checked against: its definition, and its formulas with their bounds."""

import ast
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from derivations.errors import InputError, unknown_name
from numeric import pieces
from numeric.case import Array
from numeric.generated.catalogue import ACTIVATIONS, LOSSES
from numeric.labels import BINARY, label_values
from numeric.objective import Objective
from numeric.rounding import FLOAT64, Allowance, Precision, Tracked
from numeric.rounding.functions import load, slope_slack
from numeric.rounding.heads import head
from numeric.rounding.tracked import Context
from numeric.spelling import by_name
from proofs_check.single_function.records import Batch

Family = Literal["activation", "outputs", "sigmoid", "softmax"]
ON_LOGITS: dict[str, Family] = {
    "sigmoid-cross-entropy": "sigmoid",
    "softmax-cross-entropy": "softmax",
}
SPELT_OUT = {"log_sigmoid": "log(sigmoid(t))"}


@dataclass(frozen=True)
class Target:
    family: Family
    text: str  # the activation or the loss, as a name or an expression
    source: str  # its generated formulas

    @property
    def variable(self) -> str:
        return {"activation": "t", "outputs": "h"}.get(self.family, "z")

    @property
    def axis(self) -> str:
        """What ranges are given in."""
        return "max |z|" if self.family == "softmax" else self.variable

    @cached_property
    def _calls(self) -> list[ast.Call]:
        return [node for node in ast.walk(ast.parse(self.source)) if isinstance(node, ast.Call)]

    @cached_property
    def operations(self) -> set[str]:
        """The functions that its derived formulas call, however the user spelt them."""
        return {call.func.id for call in self._calls if isinstance(call.func, ast.Name)}

    @cached_property
    def constants(self) -> list[float]:
        named = (call for call in self._calls if getattr(call.func, "id", "") == "real")
        return [float(ast.literal_eval(call.args[0])) for call in named]

    @property
    def has_pieces(self) -> bool:
        return "select" in self.operations

    @cached_property
    def labels(self) -> list[float]:
        """0 and 1, and an uneven label too where the loss is defined for one."""
        if self.family != "outputs" or self.text == "cross-entropy":
            return list(BINARY)
        domain = label_values(Objective(output="identity", loss=self.text))
        uneven = [label for label in domain if not label.is_integer()]
        return [label for label in BINARY if label in domain] + uneven[:1] or list(domain[:2])

    @cached_property
    def poles(self) -> list[float]:
        """Those of the outputs 0 and 1 at which the loss is infinite, as a cross-entropy is."""
        if self.family != "outputs":
            return []
        h, y = np.repeat(BINARY, len(self.labels)), np.tile(self.labels, len(BINARY))
        costs = evaluate(self, Batch(h[:, None], y[:, None]), FLOAT64, Allowance.STABLE)
        return sorted(set(h[np.isinf(costs.parts["value"].value[:, 0])].tolist()))

    def position(self, batch: Batch) -> Array:
        return np.asarray(abs(batch.x).max(axis=1) if self.family == "softmax" else batch.x[:, 0])

    def inputs(self, batch: Batch, row: int) -> dict[str, Any]:
        x, y = batch.x[row].tolist(), batch.y[row].tolist()
        if self.family == "activation":
            return {"t": x[0]}
        return {"z": x, "y": y} if self.family == "softmax" else {self.variable: x[0], "y": y[0]}

    def patched(self, formulas: str) -> "Target":
        return replace(self, source=f"{self.source}\n{formulas}")


def target_of(against: str) -> Target:
    if not isinstance(against, str):
        raise InputError(
            f'against must be a name such as "gelu" or an expression such as "t*sigmoid(t)", '
            f"not a {type(against).__name__}."
        )
    text = SPELT_OUT.get(against, against)
    if text in ON_LOGITS:
        family = ON_LOGITS[text]
        return Target(family, "cross-entropy", pieces.formula_source(Objective(output=family)))
    words = set(re.findall(r"[A-Za-z_]\w*", text))
    if text in LOSSES or words & {"h", "y"}:
        if text not in LOSSES:
            from derivations.recognition import loss_name

            text = loss_name(text, softmax=False)
        return Target("outputs", text, pieces.loss_source(Objective(loss=text)))
    if text not in ACTIVATIONS and "t" not in words and re.fullmatch(r"[A-Za-z][\w -]*", text):
        raise unknown_name("function", text, (*ACTIVATIONS, *SPELT_OUT, *LOSSES, *ON_LOGITS))
    text = by_name(Objective(hidden=text)).hidden
    return Target("activation", text, pieces.activation_source(text, "rho"))


class _RowContext(Context):
    """Notes in which rows a value may overflow. Rows are the last axis of what it is shown."""

    overflows: Any = False

    def watch(self, size: Array) -> None:
        # Past a quarter of the largest number the reciprocal is subnormal, and XLA flushes it to 0.
        over = ~(size < self.precision.largest / 4)
        self.overflows = self.overflows | (over.any(axis=0) if over.ndim > 1 else over)


@dataclass(frozen=True)
class Formulas:
    """A target's value and slope, a row for each input."""

    parts: dict[str, Tracked]
    overflows: NDArray[np.bool_]


def evaluate(
    target: Target, batch: Batch, precision: Precision, allowance: Allowance, blur: float = 0
) -> Formulas:
    """`blur` is an error in x: relative, but for small x absolute."""
    context = _RowContext(precision, allowance)
    given = context.given(batch.x.T)
    flushed = np.where(given.size < precision.underflow, given.size, given.error * (given.size > 0))
    x = Tracked(given.value, flushed + blur * np.maximum(given.size, 1), context)
    y = Tracked(batch.y.T, abs(batch.y - precision.round(batch.y)).T, context)
    f = load(target.source, context)
    shape = x.value.shape
    with np.errstate(all="ignore"):
        if target.family == "activation":
            value, slope = f.rho(x).spread(shape), f.rho_slope(x).spread(shape)
            slope = slope.widened(slope_slack(value, slope))
        elif target.family == "outputs":
            value, slope = f.distance(x, y).spread(shape), f.distance_slope(x, y).spread(shape)
        else:
            objective = Objective(output=target.family)
            result = head(f, pieces.chain_source(objective) + _unfused(objective), x, y, objective)
            value, slope = _summed(result.costs), result.deltas
    overflows = np.broadcast_to(context.overflows, len(batch))[:, None]
    return Formulas({"value": value.T, "slope": slope.T}, overflows)


def _unfused(objective: Objective) -> str:
    output = (
        pieces.read_piece("softmax")
        if objective.softmax
        else pieces.activation_source(objective.output, "output")
    )
    return f"\n{output}\n{pieces.loss_source(objective)}"


def _summed(costs: Tracked) -> Tracked:
    rounding = costs.size.sum(axis=0) * costs.context.precision.gamma(len(costs.value) - 1)
    error = costs.error.sum(axis=0) + rounding
    return Tracked(costs.value.sum(axis=0)[None], error[None], costs.context)
