import ast
import math
from fractions import Fraction as F
from pathlib import Path

import numpy as np
import pytest

from derivations.errors import InputError
from numeric.inclusion import (
    Network,
    RadiusExceeded,
    checker,
    layer_norms,
    objections,
    verify,
    witness,
)

SMALL = Network([[[1, -2, F(1, 2)], [0, 1, 0]], [[F(1, 3), -1, 2]]], "relu")
RADII = [F(7, 2), F(10, 3)]


def test_units_and_norms_of_a_small_network():
    assert SMALL.units([3, -1], lambda t: max(t, 0)) == [[F(11, 2), -1], [F(23, 6)]]
    assert layer_norms(SMALL) == (F(7, 2), F(10, 3))
    assert (SMALL.sizes, SMALL.depth) == ((2, 2, 1), 1)


def test_theta_layout_gives_the_same_logits_and_comes_back():
    rng = np.random.default_rng(0)
    thetas, x = [rng.normal(size=(4, 4)), rng.normal(size=(2, 5))], rng.normal(size=3)
    logits = thetas[1] @ np.r_[1, np.tanh(thetas[0] @ np.r_[1, x])]
    network = Network.from_thetas(thetas, "tanh")
    np.testing.assert_allclose(network.units(x, math.tanh)[-1], logits, rtol=1e-13)
    assert all(map(np.array_equal, network.to_thetas(), thetas))


@pytest.mark.parametrize("scale", [5e-324, 1e-310, 1.0, 1e300])
@pytest.mark.parametrize("seed", range(5))
def test_float_norm_is_the_least_float_not_below_the_truth(seed, scale):
    rng = np.random.default_rng(seed)
    row = rng.normal(size=785) * scale
    layer = np.array([rng.permutation(row) for _ in range(6)])
    layer[3, 0] = np.nextafter(layer[3, 0], 2 * layer[3, 0])
    truth = max(sum(abs(F(a)) for a in each) for each in layer)
    (norm,) = layer_norms(Network([layer], "relu"))
    assert F(math.nextafter(norm, 0)) < truth <= F(norm)


def test_norms_at_the_edges():
    rows = {(0.5, -0.5): 1.0, (1.0, 1e-300): 1 + 2**-52, (1e308, 1e308): math.inf, (0.0,): 0.0}
    for row, norm in rows.items():
        assert layer_norms(Network([[row]], "relu")) == (norm,)


def test_witness_has_one_number_per_weight_and_verifies():
    rng = np.random.default_rng(1)
    network = Network([rng.normal(size=(3, 4)).astype(np.float32) for _ in range(30)], "tanh")
    proof = witness(network, layer_norms(network))
    assert sum(1 + len(terms) for level in proof for _, terms in level) == 30 * 12
    assert verify(proof, network, layer_norms(network))


def test_zero_radius_is_valid():
    zero = Network([[[0, 0]]], "relu")
    assert verify(witness(zero, [0]), zero, [0])


def test_the_row_above_its_radius_is_named():
    network = Network([[[1.0, 0.0]], [[0.5, 0.5], [1.0, 1e-30]]], "relu")
    with pytest.raises(RadiusExceeded, match=r"Row 1 of layer 1 .* by 1e-30") as caught:
        witness(network, [1, 1])
    assert (caught.value.layer, caught.value.row) == (1, 1)


@pytest.mark.parametrize(
    ("member", "reason"),
    [
        ((2, [(0, F(1, 3)), (1, 1)]), "not the network's unit"),
        ((0, [(0, F(1, 3)), (1, -1)]), "not the network's unit"),
        ((2, [(0, F(1, 3)), (1, -2), (1, 1)]), "above the radius"),
        ((2, [(0, F(1, 3)), (-2, -1)]), "does not exist"),
        ((0, [(0, F(1, 3)), (1, -1), (2, 2)]), "does not exist"),
        ((math.nan, []), "malformed"),
        (None, "malformed"),
    ],
)
def test_checker_rejects_a_forged_member(member, reason):
    forged = [witness(SMALL, RADII)[0], [member]]
    assert not verify(forged, SMALL, RADII)
    assert reason in " ".join(objections(forged, SMALL, RADII))


def test_checker_rejects_missing_parts_and_smaller_radii():
    proof = witness(SMALL, RADII)
    assert verify(proof, SMALL, RADII)
    assert not verify(proof[:1], SMALL, RADII)
    assert not verify([proof[0], []], SMALL, RADII)
    assert not verify(proof, SMALL, [RADII[0] - F(1, 10**40), RADII[1]])


def test_checker_imports_only_the_standard_library():
    nodes = ast.walk(ast.parse(Path(checker.__file__).read_text()))
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {node.module for node in imports} == {"collections.abc", "fractions", "typing"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Network([], "relu"), "one or more"),
        (lambda: Network([[1, 2]], "relu"), "must be a matrix"),
        (lambda: Network([[[1, 2], [3]]], "relu"), "equal length"),
        (lambda: Network([[[math.nan]]], "relu"), "finite"),
        (lambda: Network([[[1, 2]], [[1, 2, 3]]], "relu"), "needs 2 columns"),
        (lambda: witness(SMALL, [1]), "one radius per layer"),
        (lambda: witness(SMALL, [9, -1]), "0 or more"),
        (lambda: witness(SMALL, [9, math.inf]), "finite"),
        (lambda: SMALL.units([1], abs), "takes 2 features"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
