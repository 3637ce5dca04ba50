"""Each program in tests/written is right, by central differences."""

import ast

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.stress.lines import running
from tests.stress.lines.programs import FOLDER, PROGRAMS, LayerFile, Network

BY_FILE = {program.file: program for program in PROGRAMS}
LAYERS = [(p, layer) for p in PROGRAMS if isinstance(p, LayerFile) for layer in p.layers]


def decayed_sum(values, decay):
    return sum(decay**age * value for age, value in enumerate(reversed(values)))


# Each optimiser gives the latest step of one parameter, from all of its gradients so far.
def descent(rate, momentum=0):
    return lambda gradients: -rate * decayed_sum(gradients, momentum)


def adam(gradients):
    def average(values, decay):
        return decayed_sum(values, decay) / decayed_sum([1] * len(values), decay)

    return -0.01 * average(gradients, 0.9) / (np.sqrt(average(gradients**2, 0.999)) + 1e-8)


def clipped_adagrad(gradients):
    clipped = np.clip(gradients, -5, 5)
    return -0.1 * clipped[-1] / np.sqrt(np.sum(clipped**2, axis=0) + 1e-8)


OPTIMISERS = {
    "script_sigmoid.py": descent(1),
    "script_softmax.py": descent(0.3),
    "script_momentum.py": descent(0.5, momentum=0.9),
    "script_adam.py": adam,
    "script_char_rnn.py": clipped_adagrad,
    "script_lists.py": descent(0.5),
    "script_matrix.py": descent(0.8),
    "script_torch.py": descent(0.5),
    "script_objects.py": descent(0.2),
    "network_class.py": descent(0.1),
    "network_functions.py": descent(0.1),
}


def test_every_file_is_listed():
    assert {path.name for path in FOLDER.glob("*.py")} == set(BY_FILE)
    assert set(OPTIMISERS) == {p.file for p in PROGRAMS if isinstance(p, Network)}


def test_the_layer_file_has_ten_classes():
    file = BY_FILE["layers.py"]
    classes = [node.name for node in ast.parse(file.source).body if isinstance(node, ast.ClassDef)]
    assert classes == [layer.name for layer in file.layers]
    assert len(classes) == 10


@pytest.mark.parametrize(("file", "layer"), LAYERS, ids=[layer.name for _, layer in LAYERS])
def test_a_layer_gives_the_gradients_of_its_forward_pass(file, layer):
    driven = running.DrivenLayer(running.execute(file.source), layer, file.stepping)
    right = running.central_differences(driven.objective, driven.values)
    gradients, changes = driven.backward()
    got = gradients + [-change / running.RATE for change in changes]
    for a, b in zip(got, right, strict=True):
        assert_allclose(a, b, rtol=1e-6, atol=1e-8, strict=True)


@pytest.mark.parametrize(
    "file",
    [pytest.param(f, marks=pytest.mark.slow) if "torch" in f else f for f in OPTIMISERS],
)
def test_a_network_takes_its_optimisers_steps_on_its_loss(file):
    network, in_float32 = BY_FILE[file], "torch" in file
    if in_float32:
        pytest.importorskip("torch")
    steps, history = running.first_steps(network, network.source), []
    assert len(steps) == running.STEPS
    for step in steps:
        history.append(running.central_differences(network.loss, step.parameters, step.variables))
        for change, gradients in zip(step.changes, zip(*history, strict=True), strict=True):
            right = OPTIMISERS[file](np.array(gradients))
            assert np.any(right)
            assert_allclose(change, right, rtol=1e-5, atol=1e-6 if in_float32 else 1e-8)
    running.execute(network.source + network.driver)


@pytest.mark.parametrize(
    ("file", "computed"),
    [
        ("script_softmax.py", "loss"),
        ("script_adam.py", "loss"),
        ("script_char_rnn.py", "loss"),
        ("script_lists.py", "error"),
        ("script_matrix.py", "J"),
        pytest.param("script_torch.py", "loss.item()", marks=pytest.mark.slow),
        ("script_objects.py", "loss"),
        ("network_class.py", "losses[0]"),
        ("network_functions.py", "costs[0]"),
    ],
)
def test_the_loss_that_a_network_computes_is_the_one_that_it_descends(file, computed):
    if "torch" in file:
        pytest.importorskip("torch")
    network = BY_FILE[file]
    first = running.first_steps(network, network.source)[0]
    right = network.loss(first.parameters, first.variables)
    assert eval(computed, first.variables) == pytest.approx(right, rel=1e-6)
