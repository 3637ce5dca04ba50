"""`backproof export`, and the modules that it writes."""

import json
import runpy
import shlex
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

import backproof as bp
from backproof.cli import app
from derivations.graph import layers
from derivations.graph.options import Tensor, number
from numeric.kernels.standalone import objective_passes, standalone

X = np.random.default_rng(0).normal(size=(4, 3))
FORMULA = "r[n] = 1 / sqrt(mean(d, x[n,d]**2) + eps)  # it's \x1b odd\ny[n,d] = x[n,d] * r[n]\n"
ALONE = """
import sys
for name in ("backproof", "proofs_check", "numeric", "derivations", "sympy"):
    sys.modules[name] = None  # importing it now raises ImportError
import numpy as np
import kernel

x, weight = np.arange(1_200_000.0).reshape(-1, 300) % 7, np.eye(40, 300)
assert (kernel.forward(x, weight) == x[:, :40]).all()
dx, dweight = kernel.backward(np.ones((4000, 40)), x, weight)
assert (dx == weight.sum(0)).all() and (dweight == x.sum(0)).all()
"""


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(*words):
    return CliRunner().invoke(app, ["export", *words], catch_exceptions=False)


def exported(*words):
    assert export(*words, "--out", "kernel.py").exit_code == 0
    return SimpleNamespace(**runpy.run_path("kernel.py"))


@pytest.mark.slow
def test_a_module_runs_where_backproof_cannot_be_imported():
    export("linear", "--inputs", "4x3,2x3", "--out", "kernel.py")
    subprocess.run([sys.executable, "-c", ALONE], check=True)


@pytest.mark.slow
def test_a_layer_passes_check_op_and_refuses_other_shapes():
    module = exported("cross_entropy", "--option", "label_smoothing=0.25", "--dtype", "float32")
    inputs = X.astype("f4"), np.array([0, 2, 1, 1])
    for smoothing, verdict in ((0.25, "pass"), (0.2, "fail")):
        against = bp.layer("cross_entropy", label_smoothing=smoothing)
        report = bp.check_op(module.forward, inputs, backward=module.backward, against=against)
        assert report.verdict == verdict, str(report)
    for x, target, words in [
        (X, [0, 1], r"target has shape \(2,\), but must have \(4,\)"),
        (X[0], [0], "must have 2 axes"),
        (X[:0], np.zeros(0, int), "is empty"),
        (X, X[:, 0], "must hold whole numbers"),
    ]:
        with pytest.raises(ValueError, match=words):
            module.forward(x, target)
    with pytest.raises(IndexError, match="out of range"):
        module.backward(1.0, X, [0, 3, 1, 1])


@pytest.mark.slow
@pytest.mark.parametrize(
    "fields",
    [
        {},
        {
            "hidden": "t/sqrt(1+t**2)",
            "output": "softmax",
            "penalty": "lam",
            "reduction": "mean-all",
        },
    ],
    ids=["default", "softmax"],
)
def test_an_objective_passes_check(fields):
    module = exported(*(word for name, x in fields.items() for word in (f"--{name}", x)))
    report = bp.check(module.loss_and_grad, bp.Objective(**fields), "native")
    assert report.verdict == "pass", str(report)
    assert bp.check(module.loss_and_grad, bp.Objective(hidden="tanh"), "native").verdict == "fail"
    with pytest.raises(ValueError, match=r"thetas\[0\] has shape \(2, 3\), but must have \(2, 4\)"):
        module.loss_and_grad([np.ones((2, 3))], X, X[:, :2])


@pytest.mark.slow
def test_an_objective_without_biases_and_with_two_activations(tmp_path):
    torch = pytest.importorskip("torch")
    objective = bp.Objective(output="identity", loss="squared", bias=False)
    object.__setattr__(objective, "hidden", ("tanh", "relu"))
    (tmp_path / "net.py").write_text(standalone("", [], objective_passes(objective), 64))
    loss_and_grad = runpy.run_path("net.py")["loss_and_grad"]
    rng = np.random.default_rng(1)
    thetas = [rng.normal(size=shape) for shape in ((5, 3), (4, 5), (3, 4))]
    A, B, C = weights = [torch.tensor(theta, requires_grad=True) for theta in thetas]
    x = torch.tensor(X)
    errors = ((x @ A.T).tanh() @ B.T).relu() @ C.T - x
    right = ((errors**2).sum() + 0.5 * sum((w**2).sum() for w in weights)) / 8
    J, grads = loss_and_grad(thetas, X, X, 0.5)
    for got, wanted in zip([J, *grads], [right, *torch.autograd.grad(right, weights)], strict=True):
        np.testing.assert_allclose(got, wanted.detach(), rtol=1e-12, atol=1e-14)
    with pytest.raises(ValueError, match="has 2 matrices, but needs 3"):
        loss_and_grad(thetas[:2], X, X)


@pytest.mark.parametrize("layer", [FORMULA, "formula.txt"], ids=["text", "file"])
def test_the_header_has_the_formula_and_the_command(layer, tmp_path):
    (tmp_path / "formula.txt").write_text(FORMULA)
    result = export(layer, "--option", "eps=0.25", "--out", "a.py", "--json")
    document, text = json.loads(result.stdout), (tmp_path / "a.py").read_text()
    assert (document["written"], document["up_to_date"], document["diff"]) == (True, True, None)
    header = text[: text.index("\n\n")]
    assert all(line.startswith("#") and line.isprintable() for line in header.split("\n"))
    assert "eps = 0.25" in header and "y[n,d] = x[n,d] * r[n]" in header
    if layer == "formula.txt":
        assert document["command"] in header
    assert export(*shlex.split(document["command"])[2:], "--check").exit_code == 0


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_a_shell_reads_a_formula_of_several_lines_back_from_the_header(tmp_path):
    export(FORMULA, "--option", "eps=0.25", "--out", "a.py")
    command = (tmp_path / "a.py").read_text().split("\n")[2].removeprefix("#")
    words = subprocess.check_output(["bash", "-c", rf"printf '%s\0' {command}"], text=True)
    assert export(*words.split("\0")[2:-1], "--check").exit_code == 0


@pytest.mark.slow
def test_the_check_command_can_load_an_exported_objective(run):
    flags = "--no-bias", "--hidden", "tanh,relu"
    export(*flags, "--out", "net.py")
    status, text = run("check", "net.py", *flags)
    assert (status, text.split()[0]) == (0, "PASS"), text


def test_check_fails_with_a_diff_and_writes_nothing(tmp_path):
    words, path = ["layer_norm", "--out", "a.py"], tmp_path / "a.py"
    result = export(*words, "--check")
    assert (result.exit_code, "a.py is missing" in result.stdout, path.exists()) == (1, True, False)
    export(*words)
    assert export(*words, "--check").exit_code == 0
    path.write_text(edited := path.read_text().replace("real(1e-05)", "real(0.5)"))
    result = export(*words, "--check")
    assert result.exit_code == 1
    assert "+            r = real(1.0)/sqrt(var + real(1e-05))" in result.stdout
    assert json.loads(export(*words, "--check", "--json").stdout)["up_to_date"] is False
    assert path.read_text() == edited


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("layernorm", "Did you mean 'layer_norm'"),
        ("softmax --hidden relu", "--hidden is for an objective"),
        ("--inputs 4x3", "--inputs is for a layer"),
        ("softmax --option dim", "name=value"),
        ("softmax --option dim=5", "no axis"),
        ("softmax --inputs 4x3,dim=0", "only shapes"),
        ("softmax --dtype float16", "Unknown dtype"),
        ("max_pool2d", "kernel_size is missing"),
        ("layer_norm --inputs 4x3,4", "weight has shape"),
        ("embedding --whole index", "Unknown input"),
        ("embedding --whole ''", "holds indices"),
        ("softmax --out a.txt", "must name a Python file"),
    ],
)
def test_bad_flags_are_refused(words, message, tmp_path):
    with pytest.raises(bp.InputError, match=message):
        export("--out", "a.py", *shlex.split(words))
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_adding_a_layer_is_one_record(monkeypatch):
    monkeypatch.setitem(layers.LAYERS, "soft_cap", None)  # so that the record goes afterwards

    @layers._built_in(usual={"input": (4, 3), "gain": (3,)})
    def soft_cap(input: Tensor, gain: Tensor, cap: float = 30.0) -> str:
        cap = number("cap", cap)
        return f"y[...,d] = {cap} * tanh(input[...,d] * gain[d] / {cap})"

    def forward(x, gain):
        return 2 * np.tanh(x * gain / 2)

    def backward(upstream, x, gain):
        inner = upstream / np.cosh(x * gain / 2) ** 2
        return inner * gain, (inner * x).sum(0)

    inputs, layer = (X, X[0]), bp.layer("soft_cap", cap=2)
    for passes in (layer, exported("soft_cap", "--option", "cap=2")):
        np.testing.assert_allclose(passes.forward(*inputs), forward(*inputs))
        for got, right in zip(passes.backward(X, *inputs), backward(X, *inputs), strict=True):
            np.testing.assert_allclose(got, right)
    assert bp.check_op(forward, inputs, backward=backward, against=layer).verdict != "fail"
    assert bp.check_op(forward, inputs, backward=backward, against="soft_cap").verdict == "fail"
