"""The rules of evidence, on code that is broken, incomplete or no network at all."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import backproof as bp
from backproof.conventions.errors import NothingFoundError
from tests.support.course_networks import EX4, module

CASES = Path(__file__).parents[2] / "evidence"
needs_octave = pytest.mark.skipif(not shutil.which("octave"), reason="needs GNU Octave")


def code(name, *changes):
    return module((CASES / f"{name}.py").read_text(), *changes)


def said(target, **options):
    """The verdict and the error, whether `check` reports the error or raises it."""
    try:
        report = bp.check(target, **options)
    except bp.InputError as error:
        return "error", str(error)
    return report.verdict, report.error


TRANSPOSED = ("(W @ dZ)", "(W.T @ dZ)")
DB = 'grads["db" + str(k)] = np.sum(dZ, axis=1, keepdims=True) / m'


@pytest.mark.slow
@pytest.mark.parametrize("name", ["L_model_backward", "backward", "second_half"])
@pytest.mark.parametrize(
    "changes",
    [
        [],
        [TRANSPOSED, ("dZ = AL - Y", "dZ = AL - T")],
        [TRANSPOSED, ("dZ = AL - Y", "raise NotImplementedError")],
        [TRANSPOSED, (DB, f"if k > 1: {DB}")],
        [TRANSPOSED, ("dZ @ A_prev.T", "A_prev @ dZ.T")],
        [TRANSPOSED, (", axis=1, keepdims=True", "")],
    ],
)
def test_a_broken_backward_pass_has_no_status_0_whatever_it_is_called(name, changes):
    verdict, error = said(code("backward_raises", ("L_model_backward", name), *changes))
    assert verdict == "error"
    assert name in error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words", "repair"),
    [
        ("backward_raises", "matmul", TRANSPOSED),
        ("bias_gradient_not_summed", "b1", ('"b1": dh', '"b1": dh.sum(0)')),
        ("loss_is_a_vector", "shape", (", axis=0", "")),
        ("loss_raises_dropped", "TypeError", ("keepdims=True).ravel().tolist())", ")) / len(X)")),
        ("update_step_raises", "update_mini_batch", ("dW, db in", "db, dW in")),
        ("wrong_function_blamed", "no entry for b2", ('("db", "2")', '"db2"')),
    ],
)
def test_a_broken_part_is_an_error_until_it_is_repaired(name, words, repair):
    verdict, error = said(code(name))
    assert verdict == "error"
    assert words in error
    assert "backward_layer" not in error
    assert said(code(name, repair))[0] in ("pass", "warn")


@pytest.mark.slow
def test_a_loss_under_the_name_of_another_job_is_not_absent():
    repaired = ("keepdims=True).ravel().tolist())", ")) / len(X)")
    target = code("loss_raises_dropped", repaired, ("def cost", "def check_net"))
    verdict, error = said(target)
    assert verdict == "error"
    assert "--as loss=check_net" in error
    assert not bp.check(target, convention="loss=check_net").absent


@pytest.mark.slow
def test_a_loss_that_is_shaped_like_the_gradient_is_not_absent():
    shaped = ("keepdims=True).ravel().tolist())", ")) + params")
    assert said(code("loss_raises_dropped", shaped))[0] == "error"


@pytest.mark.slow
def test_code_that_raises_on_any_hidden_layer_is_no_linear_model():
    broken = code("unlabelled_squared_loss", ("self.weights[i].T @ db[0]", "undefined if i else 0"))
    assert said(broken)[0] == "error"
    assert said(broken, convention="depth=1")[0] == "warn"


@pytest.mark.slow
def test_a_stray_number_among_the_gradients_hides_nothing():
    changes = TRANSPOSED, (", axis=1, keepdims=True", ", keepdims=True"), ("AL - Y", "(AL - Y)[:1]")
    assert said(code("backward_raises", *changes))[0] == "error"


@pytest.mark.slow
def test_an_array_in_the_place_of_the_loss_is_an_error():
    changes = ('"b1": dh', '"b1": dh.sum(0)'), ("return loss, grads", "return W1, grads")
    assert said(code("bias_gradient_not_summed", *changes))[0] == "error"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ("1.000001 * D2.T @ A1", "undecided"),
        ("D2.T.astype(np.float32) @ A1", "warn"),
        ("float(np.float32(0.1)) * 10 * D2.T @ A1", "warn"),
    ],
)
def test_a_small_smooth_fault_is_not_taken_for_float32(change, verdict):
    assert bp.check(module(EX4, ("D2.T @ A1", change))).verdict == verdict


@pytest.mark.slow
def test_the_advice_to_leave_a_broken_part_out_works_and_the_first_line_says_so():
    broken = code("loss_raises_dropped")
    advice = next(note for note in bp.check(broken).notes if "--as" in note)
    report = bp.check(broken, convention=advice.partition("--as ")[2].removesuffix("."))
    assert report.verdict in ("pass", "warn")
    assert "loss" in str(report).splitlines()[0]


@pytest.mark.parametrize(
    "name", ["helper_taken_for_gradient", "helpers_slow_search", "optimiser_taken_for_gradient"]
)
def test_helpers_are_no_implementation(name):
    with pytest.raises(NothingFoundError):
        bp.check(code(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["no_bias_class", "stages_with_update_right"])
def test_right_code_that_is_hard_to_read_is_not_accused(name):
    assert said(code(name))[0] != "fail"


@pytest.mark.slow
def test_a_bias_is_not_accused_as_a_faulty_lambda():
    def cost(w, b, X, y):
        h = 1 / (1 + np.exp(-(X @ w + b)))
        return -np.mean(y * np.log(h) + (1 - y) * np.log(1 - h))

    assert said(cost)[0] == "error"


@pytest.mark.slow
def test_a_right_loss_passes_without_its_gradient():
    report = bp.check(code("right_loss_alone"))
    assert report.verdict in ("pass", "warn")
    assert "gradient" in str(report).splitlines()[0]
    assert bp.check(code("right_loss_alone", (".mean()", ".sum()"))).verdict == "fail"


@pytest.mark.slow
def test_a_gradient_of_another_objective_gets_both_readings():
    target = code("unlabelled_squared_loss")
    report = bp.check(target)
    assert report.verdict == "warn"
    (message,) = (f.message for f in report.findings if f.code == "other-objective")
    assert "--loss squared" in message
    assert "--loss cross-entropy" in message
    assert bp.check(target, bp.Objective(loss="cross-entropy")).verdict == "fail"


@pytest.mark.slow
def test_the_exception_is_that_of_the_call_that_got_furthest():
    verdict, error = said(code("misleading_likeliest_call"))
    assert verdict == "error"
    assert "inhomogeneous" in error
    assert "broadcast" not in error


def test_the_exception_is_that_of_the_stated_depth():
    def unfinished(thetas, X, Y, lam):
        _, _ = thetas
        raise NotImplementedError

    assert "NotImplementedError" in said(unfinished, convention="native,depth=2")[1]


@pytest.mark.slow
def test_stated_limits_hold_for_pytorch_too():
    pytest.importorskip("torch")
    objective = bp.Objective("tanh", "softmax", penalty="0")
    f = code("torch_ten_classes_right").f
    assert bp.check(f, objective, "native,depth=2,outputs=10").verdict in ("pass", "warn")


@pytest.mark.slow
def test_one_output_is_not_advised_where_it_would_empty_the_check():
    def no_backprop(thetas, X, Y, lam):
        J, _ = bp.loss_and_grad(thetas, X, Y, lam, objective)
        return J, [np.c_[0 * theta[:, 0], lam * theta[:, 1:]] for theta in thetas]

    objective = bp.Objective("tanh", "softmax", penalty="lam/2")
    report = bp.check(no_backprop, objective)
    assert report.verdict == "fail"
    assert "outputs=1" not in str(report)
    assert bp.check(no_backprop, objective, "native,outputs=1").verdict == "undecided"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["net.js", "net.c"])
def test_another_language_points_to_the_protocol(run, name):
    Path(name).write_text("const squash = z => 1 / (1 + Math.exp(-z));\n")
    status, text = run("check", name)
    assert status == 2
    assert "--command" in text


@pytest.mark.slow
@needs_octave
def test_octave_helpers_and_optimisers_are_skipped_without_a_call(run):
    for file in CASES.glob("*.m"):
        head, body = file.read_text().split("\n", 1)
        mark = f"fclose(fopen('{Path.cwd() / file.stem}', 'w'));"
        Path(file.name).write_text(f"{head}\n{mark}\n{body}")
    status, document = run("check", ".", "--json")
    assert status == 0
    assert [Path(each["target"]).stem for each in document["results"]] == ["octave_size_vector"]
    assert len(document["skipped"]) == 2
    assert [path.name for path in Path().iterdir() if not path.suffix] == ["octave_size_vector"]
