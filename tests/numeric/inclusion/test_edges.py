"""Forged witnesses and awkward numbers, where a slip would let a network into too small a class."""

import math
from fractions import Fraction as F
from types import SimpleNamespace

import numpy as np
import pytest

from derivations.errors import InputError
from numeric.inclusion import Network, RadiusExceeded, layer_norms, objections, verify, witness

NETWORK = Network([[[1, -2], [3, 0]], [[1, 1, -1]]], "relu")
PROOF = witness(NETWORK, [3, 3])


def test_negative_weights_and_biases_spend_radius_too():
    network, proof = Network([[[-1, -2]]], "relu"), [[(-2, [(0, -1)])]]
    assert verify(proof, network, [3])
    assert not verify(proof, network, [2])
    with pytest.raises(RadiusExceeded):
        witness(network, [2])


def test_each_layer_reads_the_one_just_below():
    network = Network([[[2, 1]], [[3, 0]], [[5, -1]]], "t**2")
    assert network.units([1], lambda t: t * t) == [[3], [27], [5 * 27**2 - 1]]


@pytest.mark.parametrize(
    ("proof", "radii", "reason"),
    [
        (PROOF, [3], "one radius per layer"),
        ([*PROOF, PROOF[1]], [3, 3], "one level"),
        ([PROOF[0][:1], PROOF[1]], [3, 3], "1 members for 2 units"),
        ([PROOF[0], [(-1, [(5, 1)])]], [3, 3], "source 5"),
    ],
)
def test_a_misshapen_witness_has_one_objection(proof, radii, reason):
    (objection,) = objections(proof, NETWORK, radii)
    assert reason in objection


def test_integers_and_fractions_stay_exact_beside_floats():
    network = Network([[[2**60 + 1, F(1, 3), 0.1]]], "relu")
    assert layer_norms(network) == (2**60 + 1 + F(1, 3) + F(0.1),)
    assert layer_norms(Network([np.array([[2**62, -(2**62), 1]])], "relu")) == (2**63 + 1,)


def test_the_largest_row_is_found_when_float_sums_rank_another_first():
    tiny, count = 2.0**-53, 200
    # Column-major, so that each row is summed in order and every tiny term is lost to a tie.
    rows = [[1.0] + [tiny] * count, [1 + (count - 4) * tiny] + [0.0] * count]
    assert layer_norms(SimpleNamespace(layers=[np.asfortranarray(rows)])) == (1 + count * tiny,)
    row = np.r_[[0.125] * 8, [tiny / 8] * 120]  # lost even to NumPy's eight running sums
    rival = np.r_[math.nextafter(1 + 12 * tiny, 2), np.zeros(127)]
    assert layer_norms(Network([[row, rival]], "relu")) == (1 + 16 * tiny,)


def test_a_network_keeps_its_own_unchangeable_copy():
    given = np.array([[1.0, 2, 3]])
    network = Network([given], "relu")
    given[0, 0] = 9
    assert network.layers[0].tolist() == [[1, 2, 3]]
    assert network.activation == "relu"
    with pytest.raises(ValueError, match="read-only"):
        network.layers[0][0, 0] = 9


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([[[1, 2]], [[1, 2, 3]]], r"layers\[1\] has shape \(1, 3\), but layers\[0\] has 1 rows"),
        ([np.zeros((0, 2))], "needs a unit"),
        (3, "one or more"),
    ],
)
def test_a_misshapen_network_is_refused(layers, message):
    with pytest.raises(InputError, match=message):
        Network(layers, "relu")
