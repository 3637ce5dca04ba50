"""What the layer norms q_k say about a network."""

from collections.abc import Iterator
from fractions import Fraction
from math import prod

import sympy as sp
from hypothesis import strategies as st

from numeric.inclusion import Network, layer_norms, objections, witness
from proofs_check.claims.library.theory.notation import false_claim, true_claim
from proofs_check.claims.relations import AtMost, Equal, Relation
from proofs_check.strategies.classes import PiecewiseLinear, Row, activations, networks, rationals

points = st.tuples(rationals(), rationals())
steep_activations = activations(lipschitz=2)


@true_claim(
    "inclusion/units",
    given={"network": networks(max_depth=3), "rho": steep_activations, "x": points},
    examples=60,
)
def units_are_members(network: Network, rho: PiecewiseLinear, x: Row) -> Iterator[Relation]:
    """If q_l <= r_l for all l <= k, then each unit of layer k is in K_k: its witness passes the
    checker at r = q, and has the unit's value."""
    q = layer_norms(network)
    proof = witness(network, q)
    yield Equal(len(list(objections(proof, network, q))), 0)
    sources = list(x)
    for level, units in zip(proof, network.units(x, rho), strict=True):
        values = [constant + sum(a * sources[j] for j, a in terms) for constant, terms in level]
        yield from map(Equal, values, units)
        sources = list(map(rho, values))


@true_claim(
    "inclusion/lipschitz",
    given={"network": networks(), "rho": steep_activations, "x": points, "y": points},
)
def network_is_lipschitz(
    network: Network, rho: PiecewiseLinear, x: Row, y: Row
) -> Iterator[Relation]:
    """If rho is L-Lipschitz, then each unit g of layer k has
    |g(x) - g(y)| <= L^k q_0 ... q_k max_j |h_j(x) - h_j(y)|."""
    q = layer_norms(network)
    for k, (at_x, at_y) in enumerate(
        zip(network.units(x, rho), network.units(y, rho), strict=True)
    ):
        constant = rho.lipschitz**k * prod(q[: k + 1])
        yield AtMost(_distance(at_x, at_y), constant * _distance(list(x), list(y)))


@false_claim(
    "inclusion/frobenius/no-bias", evidence="enclosure", given={"network": networks(max_depth=0)}
)
def frobenius_without_bias(network: Network) -> Relation:
    """q_l <= sqrt(fan-in) times the Frobenius norm of the layer's weights."""
    weights = network.layers[0][:, :-1]
    return AtMost(layer_norms(network)[0], sp.sqrt(weights.shape[1] * (weights**2).sum()))


def _distance(left: list[Fraction], right: list[Fraction]) -> Fraction:
    return max(abs(a - b) for a, b in zip(left, right, strict=True))
