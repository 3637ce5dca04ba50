"""The exact values B1 to B3, the witnesses B5, and the population value, each by a second route."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import product
from math import prod
from operator import mul

from hypothesis import strategies as st

from numeric.inclusion import Network, layer_norms, verify, witness
from numeric.rademacher import complexity as R
from numeric.rademacher import (
    exact_r0,
    exact_relu_r1,
    layer_complexity,
    lower_bounds,
    population_complexity,
    relu_generators,
    sign_vectors,
    suprema,
)
from proofs_check.claims.library.theory.notation import (
    RELU,
    Radii,
    base_class,
    composed,
    false_claim,
    features,
    mixture,
    outputs,
    radius_lists,
    true_claim,
    vertices,
    with_constants,
)
from proofs_check.claims.relations import AtMost, Equal, Relation
from proofs_check.strategies.classes import (
    Row,
    Table,
    feature_matrices,
    function_classes,
    radii,
    rationals,
)

weights = st.tuples(rationals(), rationals(), rationals())


def _mean_of_largest(F: Table) -> Fraction:
    """E max(|S|, max |<s, f>|) / n, straight from the definition."""
    n, rows = len(F[0]), with_constants(F, 1)
    tops = (
        max(abs(sum(map(mul, s, f), Fraction(0))) for f in rows) for s in product((1, -1), repeat=n)
    )
    return sum(tops, Fraction(0)) / (n << n)


@true_claim("exact/b1", given={"H": features, "r0": radii(), "a": weights}, examples=50)
def first_layer(H: Table, r0: Fraction, a: Row) -> Iterator[Relation]:
    """R_0 = r_0 E Z / n, and no further member of K_0 adds to it."""
    corners = vertices(base_class(H), r0)
    yield Equal(exact_r0(H, r0), r0 * _mean_of_largest(base_class(H)))
    yield Equal(exact_r0(H, r0), R((*corners, mixture(corners, a))))


@true_claim("exact/b2", given={"F": function_classes(), "r": radii(), "a": weights}, examples=50)
def layer_over_finite_class(F: Table, r: Fraction, a: Row) -> Iterator[Relation]:
    """The layer of radius r over the activated class F has R = (r / n) E max(|S|, max |<s, f>|)."""
    corners = vertices(F, r)
    yield Equal(layer_complexity(F, r), r * _mean_of_largest(F))
    yield Equal(layer_complexity(F, r), R((*corners, mixture(corners, a))))


@false_claim(
    "exact/b2/vertices-suffice", given={"H": feature_matrices(min_points=3, max_features=1)}
)
def vertices_suffice(H: Table) -> Relation:
    """For ReLU and unit radii, the layer over the vertices of K_0 has the complexity of K_1."""
    corners = vertices(base_class(H), Fraction(1))
    return AtMost(exact_relu_r1(H, 1, 1), layer_complexity(composed(RELU, corners), 1))


@true_claim(
    "exact/b3",
    given={
        "H": features,
        "r": radius_lists(2, 2),
        "rows": st.lists(weights, min_size=3, max_size=6),
    },
    examples=60,
)
def relu_layer(H: Table, r: Radii, rows: list[Row]) -> Iterator[Relation]:
    """The ReLU generators leave every supremum over K_0 as it is, and no further member of K_0
    adds to the layer over them."""
    generators, corners = tuple(relu_generators(H, r[0])), vertices(base_class(H), r[0])
    sources = with_constants(tuple(zip(*H, strict=True)), 1)
    others = [tuple(r[0] * value for value in mixture(sources, row)) for row in rows]
    yield from map(Equal, suprema(generators + corners), suprema(corners))
    yield Equal(
        exact_relu_r1(H, *r),
        layer_complexity(composed(RELU, (*generators, *corners, *others)), r[1]),
    )


@true_claim(
    "exact/b5",
    evidence="enclosure",
    given={"H": feature_matrices(max_points=3), "r": radius_lists(1, 4)},
    examples=30,
)
def witnesses(H: Table, r: Radii) -> Iterator[Relation]:
    """For ReLU, the networks behind a lower bound pass the inclusion checker. With the constants
    +-r_k, their exact complexity is at least that bound."""
    bound, members = lower_bounds(H, r, "relu", width=8)[-1], []
    for s in sign_vectors(len(H)):
        exact = [[list(map(Fraction, row)) for row in layer] for layer in bound.layers(s)]
        network = Network(exact, "relu")
        q = layer_norms(network)
        yield from map(AtMost, q, r)
        yield Equal(int(verify(witness(network, q), network, r)), 1)
        members.append(outputs(network, RELU, H))
    yield AtMost(bound.value, R([*members, [r[-1]] * len(H), [-r[-1]] * len(H)]))


@true_claim(
    "exact/population",
    given={
        "F": function_classes(max_points=3),
        "masses": st.tuples(st.integers(1, 3), st.integers(0, 3), st.integers(0, 3)),
        "n": st.integers(1, 3),
    },
    examples=40,
)
def population(F: Table, masses: tuple[int, ...], n: int) -> Relation:
    """R_n(F; nu) is the mean of R(F) over all samples of n points from nu."""
    support = range(len(F[0]))
    nu = [Fraction(masses[j], sum(masses[: len(support)])) for j in support]
    mean = sum(
        prod(nu[j] for j in sample) * R([[f[j] for j in sample] for f in F])
        for sample in product(support, repeat=n)
    )
    return Equal(population_complexity(F, nu, n), mean)
