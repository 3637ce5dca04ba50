"""Arrays that carry a worst-case bound on their rounding error through arithmetic."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from numeric.case import Array
from numeric.rounding.precision import Precision


class Allowance(enum.IntEnum):
    """Which ways of evaluating a formula a bound covers. Each covers those before it."""

    STABLE = 0  # the stable forms, whose tails are right to the last digits
    TEXTBOOK = 1  # also 1 - h, log(1 - h), 1 + erf and the like, up to saturation
    SATURATED = 2  # also what clipping does to a saturated unit, and overflow to a value


@dataclass(eq=False)
class Context:
    """One evaluation: its precision, and what was met on the way."""

    precision: Precision
    allowance: Allowance
    saturated: bool = False  # a unit came within sqrt(u) of its limit, or may be rounded onto it
    overflow: bool = False  # a value, or a sum on the way to one, may overflow
    hidden: bool = False  # a hidden layer is being evaluated
    kink: bool = False  # a jump in a slope lies within rounding distance
    open_ended: bool = False  # a cost has lost all its digits, and may be any amount too large

    def __post_init__(self) -> None:
        self.u = self.precision.u
        self.underflow = self.precision.underflow

    def exact(self, value: Array) -> "Tracked":
        return Tracked(value, _ZERO, self)

    def given(self, value: Any) -> "Tracked":
        """An input or a constant, which the checked code must round to its own type."""
        value = np.asarray(value, dtype=np.float64)
        if self.precision.digits >= 53:
            return self.exact(value)
        error = abs(value - self.precision.round(value))
        size = abs(value)
        error = error + self.underflow * ((size < self.underflow) & (size > 0))
        return Tracked(value, self.unless_overflowing(error, size), self, size)

    def rounded(self, value: Array, error: Array, times: float = 1) -> "Tracked":
        """The result of an operation that passes on `error` and rounds `times` times."""
        size = abs(value)
        total = size + error
        total *= times * self.u
        total += error
        total += self.underflow
        return Tracked(value, self.unless_overflowing(total, size), self, size)

    def unless_overflowing(self, error: Array, size: Array) -> Array:
        """`error`; but an allowance for overflow has no bound on a value that may become inf."""
        if self.allowance < Allowance.SATURATED:
            return error
        return np.where(size + error < self.precision.largest / 2, error, np.inf)

    def watch(self, size: Array) -> None:
        if size.size and not size.max() < self.precision.largest / 2:
            self.overflow = True


_ZERO = np.zeros(())


@dataclass(frozen=True)
class Condition:
    """A comparison: its outcome on the values, and whether rounding could change that."""

    holds: Any
    surely: Any
    maybe: Any

    def __and__(self, other: "Condition") -> "Condition":
        return Condition(
            self.holds & other.holds, self.surely & other.surely, self.maybe & other.maybe
        )

    def __or__(self, other: "Condition") -> "Condition":
        return Condition(
            self.holds | other.holds, self.surely | other.surely, self.maybe | other.maybe
        )


class Tracked:
    """Any evaluation that the context allows gives a result within `error` of the true value.

    `value` is that true value, worked out in float64. An infinite error means no bound.
    """

    __slots__ = ("_size", "context", "error", "known", "sign", "value")

    def __init__(
        self, value: Array, error: Array, context: Context, size: Array | None = None
    ) -> None:
        self.value = value
        self.error = error
        self.context = context
        self._size = size
        # What functions have worked out so far. The negative shares it, under the other sign.
        self.known: dict[Any, Any] = {}
        self.sign = 1

    @property
    def size(self) -> Array:
        if self._size is None:
            self._size = abs(self.value)
        return self._size

    @property
    def exact(self) -> bool:
        return self.error is _ZERO

    @property
    def T(self) -> "Tracked":
        error = _ZERO if self.exact else self.error.T
        return Tracked(self.value.T, error, self.context, self.size.T)

    def __getitem__(self, index: Any) -> "Tracked":
        return Tracked(self.value[index], _ZERO if self.exact else self.error[index], self.context)

    def spread(self, shape: tuple[int, ...]) -> "Tracked":
        """The same numbers in a full array, for a formula that turned out constant."""
        if self.value.shape == self.error.shape == shape:
            return self
        value, error = (np.broadcast_to(part, shape) for part in (self.value, self.error))
        return Tracked(value, error, self.context)

    def widened(self, extra: Any) -> "Tracked":
        return Tracked(self.value, self.error + extra, self.context, self._size)

    def __neg__(self) -> "Tracked":
        negative = Tracked(-self.value, self.error, self.context, self._size)
        negative.known, negative.sign = self.known, -self.sign
        return negative

    def __abs__(self) -> "Tracked":
        return Tracked(self.size, self.error, self.context)

    def __add__(self, other: "Tracked") -> "Tracked":
        return self.context.rounded(self.value + other.value, self.error + other.error)

    def __sub__(self, other: "Tracked") -> "Tracked":
        value, error = self.value - other.value, self.error + other.error
        # An exact difference stays exact: 1 - y at y = 1 must cancel an unbounded log(1 - h).
        return Tracked(value, error + (abs(value) + error) * self.context.u, self.context)

    def __mul__(self, other: "Tracked") -> "Tracked":
        if self.exact:
            error = _times(self.size, other.error)
        else:
            error = _times(self.size + self.error, other.error) + _times(other.size, self.error)
        product = self.context.rounded(self.value * other.value, error)
        self.context.watch(product.size)
        return product

    def __truediv__(self, other: "Tracked") -> "Tracked":
        value = self.value / other.value
        room = np.maximum(other.size - other.error, 0)
        passed = self.error + _times(abs(value), other.error)
        # Twice, for a division done as a product with the reciprocal.
        return self.context.rounded(value, _times(passed, 1 / room), 2)

    def _compare(self, other: "Tracked", holds: Any) -> Condition:
        near = abs(self.value - other.value) <= self.error + other.error
        return Condition(holds, holds & ~near, holds | near)

    def __lt__(self, other: "Tracked") -> Condition:
        return self._compare(other, self.value < other.value)

    def __le__(self, other: "Tracked") -> Condition:
        return self._compare(other, self.value <= other.value)

    def __gt__(self, other: "Tracked") -> Condition:
        return other < self

    def __ge__(self, other: "Tracked") -> Condition:
        return other <= self


def _times(a: Array, b: Array) -> Array:
    """A product of sizes in which an exact zero cancels an infinite error."""
    return np.asarray(np.fmax(a * b, 0))


def select(condition: Condition, a: Tracked, b: Tracked) -> Tracked:
    """One of two pieces. Within rounding distance of the joint, anything between them is right."""
    context = a.context
    value = np.where(condition.holds, a.value, b.value)
    error = np.where(condition.holds, a.error, b.error)
    near = condition.maybe & ~condition.surely
    if near.any():
        # fmin and fmax pass over a piece that is undefined on this side of the joint.
        low = np.fmin(a.value - a.error, b.value - b.error)
        high = np.fmax(a.value + a.error, b.value + b.error)
        jump = near & (abs(a.value - b.value) > np.sqrt(context.u))
        context.kink |= bool(jump.any())
        value = np.where(jump, (a.value + b.value) / 2, value)
        error = np.where(near, np.maximum(high - value, value - low), error)
    return Tracked(value, error, context)


def sum_of_products(
    terms: Sequence[tuple[float, Tracked, Tracked]], *, more: int = 0
) -> tuple[Tracked, Array]:
    """The sum of c * P @ Q over the terms, added in any order, and the same sum of magnitudes.

    `more` counts further roundings that any of the products may meet.
    """
    context = terms[0][1].context
    value = size = passed = _ZERO
    length = 0
    for factor, left, right in terms:
        length += left.value.shape[1]
        more += factor != 1
        value = _add_product(value, factor, left.value, right.value)
        size = _add_product(size, abs(factor), left.size, right.size)
        if not left.exact:
            reach = right.size if right.exact else right.size + right.error
            passed = _add_product(passed, abs(factor), left.error, reach)
        if not right.exact:
            passed = _add_product(passed, abs(factor), left.size, right.error)
    context.watch(size)
    if context.precision.independent and not more:  # samples share the errors of the weights
        passed = np.fmin(passed, _in_quadrature(terms))
    error = size + passed
    error *= context.precision.gamma(length + more)
    error += passed
    error += 2 * length * context.underflow
    np.fmin(error, np.inf, out=error)  # NaN here is 0 * inf
    return Tracked(value, context.unless_overflowing(error, size), context), size


def _in_quadrature(terms: Sequence[tuple[float, Tracked, Tracked]]) -> Array:
    """What the factors' errors add up to if they are independent."""
    total = _ZERO
    for factor, left, right in terms:
        if not left.exact:
            total = _add_product(total, factor**2, left.error**2, (right.size + right.error) ** 2)
        if not right.exact:
            total = _add_product(total, factor**2, left.size**2, right.error**2)
    return np.asarray(np.sqrt(total))


def _add_product(total: Array, factor: float, left: Array, right: Array) -> Array:
    """`total + factor * left @ right`, in the product's own memory."""
    product = left * right if len(right) == 1 else left @ right  # matmul is slow at outer products
    if factor != 1:
        product *= factor
    if total is not _ZERO:
        product += total
    return product
