"""What the author of a 16-bit kernel meets."""

import numpy as np
import pytest

import backproof as bp
from tests.support import networks as n

bfloat16 = pytest.importorskip("ml_dtypes").bfloat16


def rounded(array):
    return np.asarray(array).astype(bfloat16).astype(np.float32)


def master(thetas, X, Y, lam):
    """Weights and inputs in bfloat16, gradients in float32."""
    return n.stable([*map(rounded, thetas)], rounded(X), rounded(Y), lam)


def hinted(report):
    return any("give that type as its dtype" in note for note in report.notes)


@pytest.mark.slow
def test_float32_gradients_from_bfloat16_ask_for_the_dtype():
    report = bp.check(master)
    assert (report.verdict, hinted(report)) == ("fail", True)
    report = bp.check(master, dtype="bfloat16")
    assert report.verdict == "pass"
    assert "check it there too" in report.notes[-1]


def test_one_point_asks_for_the_dtype_only_if_the_error_is_small():
    case = n.random_case([30, 20, 4], 50)
    J, grads = master(*case)
    assert hinted(bp.compare(J, grads, *case))
    report = bp.compare(J, [-grad for grad in grads], *case)
    assert (report.verdict, hinted(report)) == ("fail", False)


@pytest.mark.parametrize(("dtype", "verdict"), [("bfloat16", "undecided"), ("float16", "fail")])
def test_a_gradient_of_zeros_never_passes_for_one_that_is_not(dtype, verdict):
    X, Y = np.ones((20, 1)), [[1]] * 12 + [[0]] * 8  # the right gradient is 1/2 - 12/20
    assert bp.compare(None, [[[0, 0]]], [[[0, 0]]], X, Y, dtype=dtype).verdict == verdict


def test_a_pass_names_the_layers_that_it_could_not_see():
    case = n.random_case([40, 2, 2], 2, lam=0.0)
    case[0][1][:, 1:] = [[1, 1], [-1, -1]]  # the two outputs' deltas all but cancel below them
    case[0][1][:, 0], case[2][:] = [-1, 1], 1
    report = bp.compare(None, n.stable(*case)[1], *case, dtype="bfloat16")
    assert report.verdict == "pass"
    assert "layer 1 could be off by half" in report.notes[-1]


@pytest.mark.slow
def test_an_answer_too_large_for_the_type_is_not_held_against_the_code():
    def exact_then_rounded(thetas, X, Y, lam):
        J, grads = n.stable([t.astype(float) for t in thetas], X.astype(float), Y, lam)
        return np.float16(J), [grad.astype(np.float16) for grad in grads]

    assert bp.check(exact_then_rounded, dtype="float16").verdict == "pass"
    report = bp.compare(np.inf, None, [[[0, 400]]], [[0]], [[1]], 1, dtype="float16")
    assert "too large for float16" in report.findings[0].message


def fused_gelu(cubic=3 * 0.044715):
    def f(x):
        t = np.clip(x.astype(np.float32), -20, 20)
        s = np.tanh(0.79788456 * (t + 0.044715 * t**3))
        slope = (1 + s + t * (1 - s * s) * 0.79788456 * (1 + cubic * t * t)) / 2
        return ((1 + s) / 2 * x.astype(np.float32)).astype(x.dtype), slope.astype(x.dtype)

    return f


@pytest.mark.slow
def test_a_wrong_formula_within_the_rounding_of_bfloat16_does_not_pass():
    assert bp.check_function(fused_gelu(), "gelu_tanh", dtype="bfloat16").verdict == "pass"
    report = bp.check_function(fused_gelu(cubic=0.044715), "gelu_tanh", dtype="bfloat16")
    assert (report.verdict, report.findings[0].code) == ("warn", "off-in-float32")


@pytest.mark.slow
def test_a_function_that_rounds_to_bfloat16_inside_asks_for_the_dtype():
    def f(t):
        return rounded(np.tanh(t))

    assert hinted(bp.check_function(f, "tanh"))
    assert bp.check_function(f, "tanh", dtype="bfloat16").verdict == "pass"
    assert not hinted(bp.check_function(lambda t: f(t + 1), "tanh"))
