"""Networks without biases, and with an activation for each layer."""

import json
import sys

import numpy as np
import pytest

import backproof as bp

SOURCE = """
import numpy as np

def cost(thetas, X, Y, lam):
    first, second, third = thetas
    m = len(X)
    a1 = np.tanh(X @ first.T)
    z2 = a1 @ second.T
    a2 = np.maximum(z2, 0)
    miss = a2 @ third.T - Y
    d2 = miss @ third * (z2 > 0)
    d1 = d2 @ second * (1 - a1**2)
    J = (miss**2).sum() / (2 * m) + lam / (2 * m) * sum((w**2).sum() for w in thetas)
    data = d1.T @ X, d2.T @ a1, miss.T @ a2
    return J, [(g + lam * w) / m for g, w in zip(data, thetas)]
"""
FAULT = (" * (1 - a1**2)", "")
FIELDS = {"output": "identity", "loss": "squared", "bias": False}
MIXED = bp.Objective(hidden=["tanh", "relu"], **FIELDS)
FLAGS = ("--hidden", "tanh,max(t, 0)", "--output", "identity", "--loss", "squared", "--no-bias")


def code(*edit):
    names = {}
    exec(SOURCE.replace(*edit) if edit else SOURCE, names)
    return names["cost"]


def point():
    rng = np.random.default_rng(0)
    thetas = [rng.normal(size=shape) for shape in [(4, 2), (3, 4), (2, 3)]]
    return thetas, rng.normal(size=(5, 2)), rng.normal(size=(5, 2)), 0.5


def test_compare():
    J, grads = code()(*point())
    assert bp.compare(J, grads, *point(), MIXED).verdict == "pass"
    assert (
        bp.compare(J, grads, *point(), bp.Objective(("relu", "tanh"), **FIELDS)).verdict == "fail"
    )
    grads[1][2, 0] += 1e-3
    (mismatch,) = bp.compare(J, grads, *point(), MIXED).findings[0].counterexample.mismatches
    assert (mismatch.layer, mismatch.entry, mismatch.got) == (1, (2, 0), grads[1][2, 0])


def test_check_passes_right_code_and_gives_an_input_that_faulty_code_takes():
    assert bp.check(code(), MIXED).verdict == "pass"
    (finding,) = bp.check(code(*FAULT), MIXED).findings
    assert finding.code == "hidden-slope-missing"
    case, (mismatch, *_) = finding.counterexample, finding.counterexample.mismatches
    _, grads = code(*FAULT)(case.thetas, case.X, case.Y, case.lam)
    assert grads[mismatch.layer][mismatch.entry] == mismatch.got


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"hidden": ("tanh",), **FIELDS}, "lists 1 activations, but the network has 2"),
        ({"hidden": ("tanh", "softmax")}, "for the output only"),
        ({"hidden": ("tanh", 3)}, "must be a str"),
        ({"bias": False, "penalize_bias": True}, "no biases to penalise"),
        ({"output": "identity", "loss": "squared"}, "needs 3 columns"),
    ],
)
def test_what_does_not_fit_is_refused(fields, words):
    with pytest.raises(bp.InputError, match=words):
        bp.compare(0.0, None, *point(), bp.Objective(**fields))


@pytest.mark.slow
def test_the_command_saves_and_replays(run, tmp_path):
    (tmp_path / "right.py").write_text(SOURCE)
    (tmp_path / "faulty.py").write_text(SOURCE.replace(*FAULT))
    assert run("check", "right.py", *FLAGS)[0] == 0
    assert run("check", "faulty.py", *FLAGS, "--save", "saved")[0] == 1
    (saved,) = (tmp_path / "saved").iterdir()
    assert [run("replay", str(saved), f"{name}.py")[0] for name in ("faulty", "right")] == [1, 0]


def test_vectors_have_no_bias_column(run, tmp_path):
    assert run("vectors", "out.jsonl", *FLAGS)[0] == 0
    _, *cases = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    for case in cases:
        shapes = list(zip(case["sizes"][1:], case["sizes"], strict=False))
        parts = np.split(np.array(case["thetas"]), np.cumsum([a * b for a, b in shapes])[:-1])
        X, Y = (np.reshape(case[name], (case["m"], -1)) for name in "XY")
        _, grads = code()(list(map(np.reshape, parts, shapes)), X, Y, case["lam"])
        assert (abs(np.concatenate(grads, None) - case["grads"]) <= case["grads_tolerance"]).all()


PROGRAM = """
import json, sys
objective = {"hidden": ["tanh", "relu"], "output": "identity", "loss": "squared", "bias": False}
print(json.dumps({"backproof": 1, "dtype": "float64", "objective": objective}), flush=True)
for line in sys.stdin:
    case = json.loads(line)
    shapes = list(zip(case["sizes"][1:], case["sizes"]))
    parts = np.split(np.array(case["thetas"]), np.cumsum([a * b for a, b in shapes])[:-1])
    X, Y = (np.reshape(case[name], (case["m"], -1)) for name in "XY")
    J, grads = cost(list(map(np.reshape, parts, shapes)), X, Y, case["lam"])
    grads = np.concatenate(grads, None).tolist()
    print(json.dumps({"id": case["id"], "loss": J, "grads": grads}), flush=True)
"""


@pytest.mark.slow
def test_a_program_states_them_in_its_greeting(run, tmp_path):
    for text, status in ((SOURCE, 0), (SOURCE.replace(*FAULT), 1)):
        (tmp_path / "net.py").write_text(text + PROGRAM)
        assert run("check", "--command", f"{sys.executable} net.py")[0] == status


@pytest.mark.slow
def test_pytorch():
    torch = pytest.importorskip("torch")
    nn = torch.nn

    def module(bias):
        linear = [nn.Linear(a, b, bias=bias) for a, b in [(2, 4), (4, 3), (3, 2)]]
        return nn.Sequential(linear[0], nn.Tanh(), linear[1], nn.ReLU(), linear[2]).double()

    def loss(thetas, X, Y, lam):
        out = torch.relu(torch.tanh(X @ thetas[0].T) @ thetas[1].T) @ thetas[2].T
        return (((out - Y) ** 2).sum() + lam * sum((w**2).sum() for w in thetas)) / (2 * len(X))

    read = bp.check(module(True))
    assert (read.verdict, read.objective.hidden) == ("pass", ("tanh", "relu"))
    assert bp.check(module(False), MIXED).verdict == "pass"
    assert bp.check(module(False), bp.Objective(("relu", "tanh"), **FIELDS)).verdict == "fail"
    assert bp.check(loss, MIXED).verdict == "pass"
    with pytest.raises(bp.InputError, match="has no biases, but the code has"):
        bp.check(module(True), MIXED)


@pytest.mark.slow
def test_a_fault_in_the_penalty_is_not_blamed_on_biases_where_there_are_none():
    objective = bp.Objective(bias=False)

    def skips_a_column(thetas, X, Y, lam):
        J, grads = bp.loss_and_grad(thetas, X, Y, 0, objective)
        kept = [theta * (np.arange(theta.shape[1]) > 0) for theta in thetas]
        J += lam / (2 * len(X)) * sum((w**2).sum() for w in kept)
        return J, [g + lam / len(X) * w for g, w in zip(grads, kept, strict=True)]

    report = bp.check(skips_a_column, objective, "native")
    assert report.findings[0].code == "penalty-columns-dropped", str(report)
