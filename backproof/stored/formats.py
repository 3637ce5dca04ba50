"""What the stored formats and the protocol share: a version, a dtype and an objective."""

import reprlib
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from derivations.errors import InputError, unknown_name
from numeric.objective import Objective

if TYPE_CHECKING:
    from numeric.rounding import Precision


def check_version(found: Any, newest: int, what: str) -> None:
    """Call it before reading anything else, which a later version may have changed."""
    if type(found) not in (int, float) or not 1 <= found < 2**31 or found % 1:
        raise InputError(
            f"The version of {what} is missing or damaged ({reprlib.repr(found)}). It must be a "
            f"whole number, such as {newest}."
        )
    if found > newest:
        raise InputError(
            f"This backproof reads up to version {newest}, and {what} has version {found:.0f}. "
            "Upgrade backproof."
        )


def read_precision(name: Any) -> "Precision":
    """By its full name only: to NumPy "float" is float64, and to C it is float32."""
    from numeric.rounding.precision import PRECISIONS

    if not isinstance(name, str) or name not in PRECISIONS:
        raise unknown_name("dtype", name, PRECISIONS)
    return PRECISIONS[name]


def read_objective(given: Any) -> Objective:
    """From a JSON object of its fields. Those left out have their defaults."""
    if not isinstance(given, dict):
        raise InputError('Its objective must be an object such as {"hidden": "relu"}.')
    known = [field.name for field in fields(Objective)]
    for name in sorted(set(given) - set(known)):
        raise unknown_name("field of the objective", name, known)
    return Objective(**given)
