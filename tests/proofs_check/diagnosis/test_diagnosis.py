from dataclasses import replace

import numpy as np
import pytest

import backproof as bp
from numeric.rounding import precision_of
from proofs_check.conformance.subject import Subject
from proofs_check.networks.examine import examine
from proofs_check.strategies.networks import Space
from tests.support import networks as n
from tests.support.faulty_networks import evaluator

pytestmark = pytest.mark.slow

PLAIN = bp.Objective()
SOFTMAX = bp.Objective("relu", "softmax", penalty="lam/2")
SQUARED = bp.Objective("tanh", "sigmoid", "squared")
ANY, SHALLOW = Space(), Space(depths=(2,))
BIAS = "bias-loss bias-gradient"


def found(faults, objective=PLAIN, space=ANY, dtype="float64", name=None, **options):
    subject = Subject(evaluator(objective, faults, precision_of(dtype), **options), space)
    outcome = examine(subject, objective, 0, name)
    assert outcome.verdict == "fail"
    return {finding.code: finding for finding in outcome.findings}


@pytest.mark.parametrize(
    ("faults", "codes", "objective", "space"),
    [
        (BIAS, "bias-penalized", PLAIN, ANY),
        ("not-halved", "penalty-not-halved", SOFTMAX, SHALLOW),
        ("penalty-m", "penalty-not-divided-by-m", PLAIN, Space(sizes=(4, 5, 3))),
        ("no-penalty", "penalty-missing", PLAIN, Space(m=1)),
        ("last-column", "penalty-wrong-column", PLAIN, ANY),
        ("narrow", "penalty-columns-dropped", PLAIN, SHALLOW),
        ("summed", "mean-missing", SOFTMAX, Space(lam=0.0)),
        ("twice", "mean-applied-twice", PLAIN, Space(outputs=1)),
        ("over-outputs", "mean-over-outputs", SQUARED, ANY),
        ("in-loop", "scaled-inside-loop", PLAIN, SHALLOW),
        ("at-activation", "slope-at-activation", PLAIN, ANY),
        ("no-slope", "hidden-slope-missing", SOFTMAX, ANY),
        ("no-output", "output-slope-missing", SQUARED, ANY),
        ("hidden-no-output", "output-slope-missing", SQUARED, SHALLOW),
        ("slope-twice", "output-slope-twice", PLAIN, ANY),
        ("updated", "updated-weights", PLAIN, ANY),
        ("no-negative", "negative-term-missing", PLAIN, ANY),
        ("sign", "wrong-sign", PLAIN, ANY),
        ("first-layer", "layer-scaled", PLAIN, ANY),
        ("at-zero", "slope-at-zero", SOFTMAX, SHALLOW),
        ("at-zero", "slope-at-zero", PLAIN, Space(sizes=(4, 5, 3), m=1)),
        ("blocks", "remainder-lost", PLAIN, ANY),
        ("lanes", "remainder-lost", PLAIN, SHALLOW),
        ("accumulates", "state-kept", PLAIN, ANY),
        ("stale", "state-kept", PLAIN, SHALLOW),
        ("in-loop at-activation", "scaled-inside-loop slope-at-activation", PLAIN, SHALLOW),
        ("summed bias-gradient", "mean-missing bias-penalized", PLAIN, ANY),
        ("no-slope twice", "hidden-slope-missing mean-applied-twice", SOFTMAX, SHALLOW),
        ("updated hidden-no-output", "updated-weights output-slope-missing", SQUARED, SHALLOW),
        ("bias-loss not-halved", "bias-penalized penalty-not-halved", PLAIN, ANY),
        ("log-eps summed", "epsilon-in-log mean-missing", PLAIN, ANY),
        ("log-eps bias-loss", "epsilon-in-log bias-penalized", SOFTMAX, SHALLOW),
        ("quotient-eps no-slope", "epsilon-in-quotient hidden-slope-missing", PLAIN, SHALLOW),
        ("bias-loss rolled", "bias-penalized wrong-gradient", PLAIN, SHALLOW),
    ],
)
def test_a_fault_is_named_and_no_other(faults, codes, objective, space):
    findings = found(faults, objective, space)
    assert set(findings) == set(codes.split())
    for finding in findings.values():
        assert space.holds(finding.counterexample)
        assert finding.counterexample.mismatches


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("objective", [PLAIN, SOFTMAX], ids=["sigmoid", "relu"])
def test_a_bias_penalty_is_named_in_narrow_types(dtype, objective):
    assert set(found(BIAS, objective, dtype=dtype)) == {"bias-penalized"}


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("faults", ["rolled", "clipped", "quartic"])
def test_a_wide_bound_lends_no_name_to_an_unknown_fault(faults, dtype):
    assert set(found(faults, dtype=dtype)) <= {"wrong-loss", "wrong-gradient"}


@pytest.mark.parametrize("side", ["loss", "gradient"])
def test_one_side_alone_is_enough(side):
    message = found(BIAS, offers=[side])["bias-penalized"].message
    assert message == f"In the {side}, the penalty includes the biases."


def test_layers_go_by_the_users_names():
    message = found("first-layer", name=lambda layer: f"W{layer + 1}")["layer-scaled"].message
    assert "W1's layer is 1.7 times" in message


def test_each_of_two_causes_has_an_example_that_shows_it():
    findings = found("summed bias-gradient")
    assert findings["mean-missing"].counterexample.m == 2
    biased = findings["bias-penalized"].counterexample
    assert biased.lam > 0
    assert any(theta[:, 0].any() for theta in biased.thetas)


def test_the_size_of_a_lost_block_is_measured():
    finding = found("blocks")["remainder-lost"]
    assert "whole block of 64" in finding.message
    assert finding.counterexample.m == 65


@pytest.mark.parametrize(
    ("faults", "code", "words"),
    [
        ("rolled", "wrong-gradient", ["in the hidden layers.", "data term", "disagree"]),
        ("quartic", "wrong-loss", ["in the penalty"]),
        ("clipped", "wrong-gradient", ["only when a gradient entry's size is above"]),
        ("rolled quartic", "wrong-loss-and-gradient", ["does not match the code's own loss"]),
    ],
)
def test_an_unknown_fault_is_located(faults, code, words):
    (finding,) = found(faults).values()
    assert finding.code == code
    assert all(word in finding.message for word in words), finding.message


def test_a_condition_that_the_place_implies_is_left_out():
    assert "number of layers" not in found("rolled")["wrong-gradient"].message


def test_another_objective_is_seen_to_be_consistent():
    (finding,) = bp.check(n.network(replace(PLAIN, hidden="softsign"))).findings
    assert "The gradient matches the code's own loss" in finding.message


def test_a_squared_error_is_one_cause_and_not_a_slope_taken_twice():
    (finding,) = bp.check(n.network(replace(PLAIN, loss="squared"))).findings
    assert finding.code == "squared-error"
    assert "both" in finding.message


def test_one_point_gives_a_place_and_a_factor_but_no_cause():
    case = n.random_case([3, 4, 2], 7)
    J, grads = n.stable(*case)
    grads[0][:, 0] *= 7
    (finding,) = bp.compare(J, grads, *case).findings
    assert finding.code == "wrong-gradient"
    assert finding.message == "The gradient is off in the biases of layer 1, by a factor of 7 (m)."
    (finding,) = bp.compare(J + 0.1, [g + np.sin(g) for g in grads], *case).findings
    assert "factor" not in finding.message
