"""What holds of an activation on the whole real line: Lipschitz constants, R-1, R-2, bounds."""

from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numeric.lipschitz.analysis import Analysis


@lru_cache(maxsize=64)
def analyse(activation: str) -> "Analysis":
    """The analysis of a name or an expression in t. Each field is worked out when first read."""
    from derivations import expressions
    from numeric.lipschitz.analysis import Analysis

    return Analysis(expressions.activation(activation))
