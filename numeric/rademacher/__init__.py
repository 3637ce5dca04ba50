"""Rademacher complexities of finite classes, and bounds for l1-constrained networks.

A class is a sequence of functions, each a sequence of its n values. Features H are n x d.
R(F) = E sup <s, f> / n has no absolute value. A name loads its module when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numeric.rademacher.constants import *  # noqa: F403
    from numeric.rademacher.enumeration import *  # noqa: F403
    from numeric.rademacher.exact import *  # noqa: F403
    from numeric.rademacher.formulas import *  # noqa: F403
    from numeric.rademacher.layers import *  # noqa: F403
    from numeric.rademacher.lower import *  # noqa: F403
    from numeric.rademacher.sampling import *  # noqa: F403
    from numeric.rademacher.summary import *  # noqa: F403
    from numeric.rademacher.upper import *  # noqa: F403

_NAMES = {
    "constants": "Peel peels why_not_proposition",
    "enumeration": "enclose_complexity",
    "exact": "complexity mean_absolute_sum population_complexity sign_vectors suprema",
    "formulas": "bound_6_1 bound_a1 bound_a2 bound_a3 bound_a4 bound_a5 bound_a6",
    "layers": "exact_r0 exact_relu_r1 layer_complexity relu_generators",
    "lower": "LowerBound lower_bounds",
    "sampling": "sampled_complexity sampling_slack",
    "summary": "Summary massart summarise",
    "upper": "path_norm path_norm_bound proposition_bound upper_bounds",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
