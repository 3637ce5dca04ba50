"""Small inputs that show how code wants to be called."""

from collections.abc import Sequence

from numeric.case import Case
from numeric.objective import Objective
from numeric.rounding import FLOAT64
from proofs_check.strategies.networks import Recipe, Space, build


def probe(
    sizes: Sequence[int], m: int = 7, lam: float = 0.5, without_bias: tuple[int, ...] = ()
) -> Case:
    """A case with one-hot labels, in numbers that every precision holds."""
    recipe = Recipe(tuple(sizes), m, lam, "dyadic", 0)
    return build(recipe, Objective(), Space(one_hot=True, without_bias=without_bias), FLOAT64)
