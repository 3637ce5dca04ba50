import inspect
import shutil

import numpy as np
import pytest

import backproof as bp
from backproof.adapters.octave import OctaveError, octave_function
from proofs_check.conformance.subject import CandidateError

needs_octave = pytest.mark.skipif(not shutil.which("octave"), reason="needs GNU Octave")

COST = """\
%{
function decoy(x)
%}
function [J grad] = nnCostFunction(nn_params, ...  the weights, unrolled
                                   n_in, n_hidden, K, X, y, lambda)
  split = n_hidden * (n_in + 1);
  T1 = reshape(nn_params(1:split), n_hidden, n_in + 1);
  T2 = reshape(nn_params(split + 1:end), K, n_hidden + 1);
  m = size(X, 1)
  Y = double(y == (1:K));
  A1 = [ones(m, 1) X];
  A2 = [ones(m, 1) logistic(A1 * T1')];
  H = logistic(A2 * T2');
  R1 = T1; R1(:, 1) = 0;
  R2 = T2; R2(:, 1) = 0;
  J = -sum(sum(Y .* log(H) + (1 - Y) .* log(1 - H))) / m + lambda / (2*m) * sumsq([R1(:); R2(:)]);
  D2 = ((H - Y) * T2 .* A2 .* (1 - A2))(:, 2:end);
  grad = [(D2' * A1 + lambda * R1)(:); ((H - Y)' * A2 + lambda * R2)(:)] / m;
end
"""


def written(folder, name, text):
    (folder / f"{name}.m").write_text(text)
    return folder / f"{name}.m"


@pytest.mark.slow
@needs_octave
@pytest.mark.parametrize(("zeroed", "right"), [("R2(:, 1) = 0;", True), ("", False)])
def test_a_cost_function_is_checked_with_its_helpers(tmp_path, zeroed, right):
    written(tmp_path, "logistic", "function g = logistic(z)\n  g = 1 ./ (1 + exp(-z));\nend\n")
    file = written(tmp_path, "nnCostFunction", COST.replace("R2(:, 1) = 0;", zeroed))
    with octave_function(file) as f:
        assert list(inspect.signature(f).parameters)[-2:] == ["y", "lambda_"]
        report = bp.check(f)
    assert report.verdict in (("pass", "warn") if right else ("fail",)), report


@needs_octave
def test_values_cross_unchanged(tmp_path):
    matrix = np.array([[np.pi, np.nan, -np.inf], [5e-324, 0.1, 2]])
    single = np.float32([0.1, 3])
    with octave_function(written(tmp_path, "same", "function x = same(x)\nend\n")) as same:
        cell = same([matrix, single, 4])
    np.testing.assert_array_equal(cell[0], matrix, strict=True)
    np.testing.assert_array_equal(cell[1], single[:, None], strict=True)
    np.testing.assert_array_equal(cell[2], [[4.0]], strict=True)


@needs_octave
def test_it_goes_on_after_an_error_or_an_exit(tmp_path):
    text = (
        "function y = moody(x)\n  if x == 1, absent(); end\n  if x == 2, exit(4); end\n  y = x;\n"
    )
    with octave_function(written(tmp_path, "moody", text)) as moody:
        with pytest.raises(OctaveError, match=r"'absent' undefined.*moody.m, line 2"):
            moody(1)
        with pytest.raises(CandidateError, match="status 4"):
            moody(2)
        assert moody(3) == 3


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("f", "function y = f(x)\n", "apt-get install octave"),
        ("f", "clear; x = 1;\n", "script"),
        ("f", "function f(x)\n", "returns nothing"),
        ("f (1)", "function y = f(x)\n", "Rename"),
    ],
)
def test_what_cannot_be_run_says_why(tmp_path, monkeypatch, name, text, message):
    monkeypatch.setenv("PATH", str(tmp_path))
    with (
        pytest.raises(bp.InputError, match=message),
        octave_function(written(tmp_path, name, text)),
    ):
        pass
