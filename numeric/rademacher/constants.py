"""The constants of an activation that the bounds use, each on its safe side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from derivations.errors import InputError
from derivations.syntax import quoted
from numeric.lipschitz import analyse
from numeric.lipschitz.analysis import Analysis
from numeric.rademacher.inputs import Number, as_radii
from numeric.rademacher.outward import down


@dataclass(frozen=True)
class Peel:
    """What one layer costs: E Phi(W / lam) <= kap E Phi(V), and |rho(0)| <= b.

    `w[k - 1]` is w_k, at most the larger of |rho(+-r_(k-1)) - rho(0)|. A missing one counts as 0.
    """

    lam: Number
    kap: Number
    b: Number = 0
    w: Sequence[Number] = ()

    def reach(self, k: int) -> Number:
        return self.w[k - 1] if k <= len(self.w) else 0


def certified(activation: str) -> Analysis:
    """The analysis of an activation whose Lipschitz constant is known to be finite."""
    if not isinstance(activation, str):
        raise InputError(f"The activation is a name or an expression in t, not {activation!r}.")
    analysis = analyse(activation)
    if not (math.isfinite(analysis.lipschitz.high) and analysis.at_zero.is_finite()):
        raise InputError(
            f"No finite Lipschitz constant could be certified for {quoted(activation)}, and the "
            "bounds need one. `backproof activation` shows why; choose an activation with a "
            "bounded slope."
        )
    return analysis


def peels(activation: str, radii: Sequence[Number]) -> list[Peel]:
    """The valid peels: by the odd and even parts, and by the whole if that can be better."""
    analysis = certified(activation)
    whole = analysis.lipschitz.high
    odd, even = (Fraction(min(part.high, whole)) for part in (analysis.odd, analysis.even))
    b = Fraction(max(-analysis.at_zero.low, analysis.at_zero.high))
    w = tuple(_reach(activation, down(radius)) for radius in as_radii(radii)[:-1])
    split = Peel(odd + even, 1 + even / (odd + even) if even else 1, b, w)
    return [split, Peel(Fraction(whole), 2, b, w)] if whole < split.lam else [split]


@lru_cache(maxsize=1024)
def _reach(activation: str, radius: float) -> Fraction:
    analysis = certified(activation)
    zero, gaps = analysis.at_zero, [Fraction(0)]
    for value in (analysis.value(radius), analysis.value(-radius)):
        if value.is_finite():
            gaps.append(Fraction(float(value.low)) - Fraction(zero.high))
            gaps.append(Fraction(zero.low) - Fraction(float(value.high)))
    return max(gaps)


def why_not_proposition(activation: str) -> str | None:
    """The reason why Proposition 6.1 cannot be used, if there is one."""
    analysis = analyse(activation)
    needs = {"R-1 (a slope of at most 1)": analysis.r1, "R-2 (|rho(0)| <= 1)": analysis.r2}
    unmet = [f"{need} is {status}" for need, status in needs.items() if status != "holds"]
    if not unmet:
        return None
    return f"Proposition 6.1 needs R-1 and R-2, and for {quoted(activation)} {' and '.join(unmet)}."
