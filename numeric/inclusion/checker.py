"""Check a witness against the definition of K_k, in rationals. Nothing of the builder is used.

With K = {0, 1, h_1, ...}, K_0 holds each a_0 + sum a_i g_i with g_i in K and sum |a_i| <= r_0, and
K_k holds each a_0 + sum a_i rho(g_i) with g_i in K_(k-1) and sum |a_i| <= r_k. Both sums count a_0.

If the members below equal the units below, then a member whose collected coefficients are a row of
the network equals that row's unit. By induction this holds at every point and for every rho.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any


def verify(witness: Sequence[Any], network: Any, radii: Sequence[Any]) -> bool:
    """Whether `witness[k][i]` lies in K_k and equals unit i of layer k, for all k and i."""
    return next(objections(witness, network, radii), None) is None


def objections(witness: Sequence[Any], network: Any, radii: Sequence[Any]) -> Iterator[str]:
    """Each reason why the witness does not show that."""
    try:
        if not len(witness) == len(network.layers) == len(radii):
            yield "there must be one level and one radius per layer"
            return
        for k, layer in enumerate(network.layers):
            if len(witness[k]) != len(layer):
                yield f"level {k} has {len(witness[k])} members for {len(layer)} units"
                return
            sources = len(witness[k - 1]) if k else len(layer[0]) - 1
            for i, row in enumerate(layer):
                for fault in _faults(witness[k][i], row, sources, _exact(radii[k])):
                    yield f"member {i} of level {k} {fault}"
    except (TypeError, ValueError, ArithmeticError) as error:
        yield f"the witness or a radius is malformed: {error}"


def _faults(member: Any, row: Sequence[Any], sources: int, radius: Fraction) -> Iterator[str]:
    constant, terms = member
    collected = [Fraction(0)] * sources + [_exact(constant)]
    spent = abs(collected[-1])
    for source, coefficient in terms:
        if source not in range(sources):
            yield f"uses source {source}, which does not exist"
            return
        amount = _exact(coefficient)
        collected[source] += amount
        spent += abs(amount)
    if spent > radius:
        yield f"spends {spent}, above the radius {radius}"
    if collected != [_exact(weight) for weight in row]:
        yield "is not the network's unit"


def _exact(number: Any) -> Fraction:
    # NumPy's integers would wrap around inside a Fraction.
    return Fraction(number.item() if hasattr(number, "item") else number)
