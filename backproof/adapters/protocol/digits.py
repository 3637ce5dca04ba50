"""Right code that prints too few digits must not be called wrong."""

import math
from collections.abc import Collection
from decimal import Decimal

from backproof.adapters.protocol.messages import flat
from backproof.adapters.protocol.process import GivenUpError
from derivations.errors import InputError
from numeric.objective import Objective
from numeric.rounding import Precision
from proofs_check.conformance.subject import CandidateError, Subject
from proofs_check.strategies.networks import Recipe, build

_ENOUGH_NUMBERS = 60
_COINCIDENCE = 1e-9


def demand_digits(subject: Subject, objective: Objective, precision: Precision) -> None:
    """`subject` must give the numbers as they were printed, not yet rounded to `precision`."""
    depth = min(subject.space.depths, key=lambda d: abs(d - 2))
    fractions: set[float] = set()
    for seed in range(_ENOUGH_NUMBERS):  # a program may give one number an answer
        recipe = Recipe((4,) * (depth + 1), 3, 0.5, "dense", seed)
        try:
            answer = subject.evaluate(build(recipe, objective, subject.space, precision))
        except GivenUpError as error:
            raise InputError(f"The program did not answer its first requests. {error}") from None
        except CandidateError:
            break  # the check meets this error too, and shrinks its input
        numbers = (answer.loss or 0.0, *flat(answer.grads or ()))
        fractions |= {abs(n) for n in numbers if math.isfinite(n) and n % 1}
        if len(fractions) >= _ENOUGH_NUMBERS:
            break
    if digits := cut_to(fractions, precision):
        needed = math.ceil(precision.digits * math.log10(2)) + 1
        raise InputError(
            f"The program prints at most {digits} digits of a number, too few for "
            f"{precision.name}. Print with %.{needed}g, or declare the dtype that it works in."
        )


def cut_to(numbers: Collection[float], precision: Precision) -> int | None:
    """The significant digits to which positive `numbers` were cut, if that lost any bits.

    A shortest exact form, as Python and JavaScript print, is also short now and then: with the
    chance that a decimal of its length lies within half a unit in the last place.
    """
    decimals = {number: Decimal(repr(number)) for number in numbers}
    digits = max((len(decimal.as_tuple().digits) for decimal in decimals.values()), default=0)
    log_chance = 0.0
    for number, decimal in decimals.items():
        exponent = max(math.frexp(number)[1], precision.min_exponent + 1)
        log_unit = (exponent - precision.digits) * math.log10(2)
        log_chance += min(0.0, log_unit - (decimal.adjusted() + 1 - digits))
    return digits if log_chance < math.log10(_COINCIDENCE) else None
