"""NumPy and plain Python functions, right and faulty."""

import json
import math

import numpy as np
import pytest
from scipy import special

import backproof as bp
from numeric.rounding.precision import PRECISIONS
from proofs_check.single_function import examine, inputs
from proofs_check.single_function.confirm import confirmed
from proofs_check.single_function.records import Point
from proofs_check.single_function.targets import target_of


def found(report, code):
    return next(finding for finding in report.findings if finding.code == code)


def codes(report):
    return {finding.code for finding in report.findings if finding.kind != "imprecise"}


def sigmoid_slope(t):
    return special.expit(t) * special.expit(-t)


def softmax_loss(z, labels):
    rows = np.arange(len(z))
    logs = special.log_softmax(z, axis=1)
    slope = np.exp(logs)
    slope[rows, labels] -= 1
    return -logs[rows, labels].mean(), slope / len(z)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [None, "float32"])
@pytest.mark.parametrize(
    ("f", "against", "slope"),
    [
        (special.expit, "sigmoid", sigmoid_slope),
        (np.tanh, "tanh", lambda t: 1 - np.tanh(t) ** 2),
        (lambda t: (np.logaddexp(0, t), special.expit(t)), "softplus", None),
        (lambda t: t * special.expit(t), "t/(1 + exp(-t))", None),
        (lambda h, y: abs(h - y), "absolute", lambda h, y: np.sign(h - y)),
        (lambda y_true, y_pred: (y_true - y_pred) ** 2, "(h - y)**2", lambda h, y: 2 * (h - y)),
        (lambda z, y: np.logaddexp(0, z) - y * z, "sigmoid-cross-entropy", None),
    ],
)
def test_right_functions_pass(f, against, slope, dtype):
    report = bp.check_function(f, against, slope=slope, dtype=dtype)
    assert report.verdict == "pass", str(report)
    assert isinstance(report, bp.Report)
    assert report.sensitivity < (1e-4 if dtype else 1e-13)


@pytest.mark.parametrize(
    ("at_zero", "verdict"), [(0, "pass"), (0.5, "pass"), (1, "pass"), (2, "fail")]
)
def test_a_true_kink_allows_any_slope_between_its_sides(at_zero, verdict):
    def slope(t):
        return np.where(t == 0, at_zero, t > 0)

    assert bp.check_function(lambda t: np.maximum(t, 0), "relu", slope=slope).verdict == verdict


@pytest.mark.parametrize(
    ("name", "finite"), [("float16", 2**16 - 2**11), ("bfloat16", 2**16 - 2**8)]
)
def test_every_number_of_a_16_bit_type_is_tried(name, finite):
    (batch,) = inputs.batches(target_of("tanh"), PRECISIONS[name], np.random.default_rng(0))
    assert len(np.unique(batch.x)) == len(batch) == finite - 1  # the two zeros are one number


def test_one_wrong_number_in_float16_is_found():
    def f(t):
        return np.where(t == 0.333251953125, 0.5, np.tanh(t)).astype(t.dtype)

    finding = found(bp.check_function(f, "tanh", dtype="float16"), "wrong-value")
    assert finding.counterexample.inputs == {"t": 0.333251953125}
    assert [(r.failed, r.tried) for r in finding.ranges] == [(1, 1)]


def test_a_fault_of_the_stated_sensitivity_shows():
    size = bp.check_function(np.tanh, "tanh", dtype="float32").sensitivity
    report = bp.check_function(lambda t: np.tanh(t) * (1 + size), "tanh", dtype="float32")
    assert report.verdict == "fail"


def test_overflow():
    report = bp.check_function(lambda t: np.log1p(np.exp(t)), "softplus", dtype="float32")
    finding = found(report, "non-finite")
    assert (report.verdict, finding.counterexample.got) == ("warn", math.inf)
    assert finding.ranges[0].low == pytest.approx(math.log(np.finfo(np.float32).max), rel=1e-6)
    assert any("slope was not checked" in note for note in report.notes)


def test_nan_from_the_unused_branch():
    report = bp.check_function(
        lambda t: np.where(t > 0, t, np.expm1(t)),
        "elu",
        slope=lambda t: (t > 0) + (t <= 0) * np.exp(t),
        dtype="float32",
    )
    point = found(report, "non-finite").counterexample
    assert (report.verdict, point.part, point.inputs, point.right) == (
        "warn",
        "slope",
        {"t": 89},
        1,
    )


def test_common_offset():
    def loss(z, labels):
        return special.logsumexp(z, axis=1) - z[np.arange(len(z)), labels]

    report = bp.check_function(loss, "softmax-cross-entropy", dtype="float32")
    point = found(report, "common-offset").counterexample
    assert report.verdict == "warn"
    assert point.right == pytest.approx(math.log(2))


def test_input_taken_for_output():
    report = bp.check_function(special.expit, "sigmoid", slope=lambda a: a * (1 - a))
    assert (report.verdict, codes(report)) == ("fail", {"input-taken-for-output"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("f", "against", "slope", "code"),
    [
        (np.tanh, "tanh", lambda t: np.tanh(t) ** 2 - 1, "wrong-sign"),
        (lambda h, y: (h - y) ** 2, "squared", None, "value-scaled"),
        (lambda t: np.maximum(t, t / 100), "relu", None, "other-function"),
        (lambda t: np.clip(t, 0, 6), "relu", None, "wrong-value"),
        (lambda t: np.where(t > 0, np.minimum(t, 999), np.expm1(t)), "elu", None, "wrong-value"),
        (lambda t: np.where(t > 30, -1, special.expit(t)), "sigmoid", None, "wrong-value"),
        (lambda t: np.where(t == 1, np.nan, np.tanh(t)), "tanh", None, "wrong-value"),
        (lambda h, y: -y * np.log(h + 1e-8), "cross-entropy", None, "wrong-value"),
        (lambda t: np.maximum(t, 0, out=t), "relu", None, "input-changed"),
        (lambda t: np.tanh(t) * (len(t) != 17), "tanh", None, "execution-path"),
        (lambda h, y: np.max(abs(h - y)), "absolute", None, "wrong-reduction"),
        (lambda h, y: (np.mean((h - y) ** 2) / 2, h - y), "squared", None, "mean-missing"),
    ],
)
def test_faults_fail_by_name(f, against, slope, code):
    report = bp.check_function(f, against, slope=slope)
    assert report.verdict == "fail"
    assert code in codes(report), str(report)


def guarded(h, y):
    return -y * np.log(h + 1e-8) - (1 - y) * np.log(1 - h + 1e-8)


def clipped(h, y):
    h = np.clip(h, 1e-7, 1 - 1e-7)
    return -y * np.log(h) - (1 - y) * np.log(1 - h)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("f", "against", "code"),
    [
        (guarded, "cross-entropy", "epsilon-in-log"),
        (clipped, "cross-entropy", "clipped-output"),
        (lambda z, y: guarded(special.expit(z), y), "sigmoid-cross-entropy", "epsilon-in-log"),
        (lambda t: t * special.expit(1.702 * t), "gelu", "sigmoid-gelu"),
        (lambda t: np.tanh(t.astype("f")).astype("d"), "tanh", "float32-accuracy"),
        (lambda t: np.log1p(np.exp(np.clip(t, -500, 500))), "softplus", "error-at-saturation"),
    ],
)
def test_known_approximations_warn(f, against, code):
    report = bp.check_function(f, against)
    assert report.verdict == "warn", str(report)
    assert code in codes(report), str(report)


@pytest.mark.slow
def test_plain_python_on_single_numbers():
    report = bp.check_function(lambda t: 1 / (1 + math.exp(-t)), "sigmoid")
    assert found(report, "non-finite").counterexample.inputs == {"t": -710}
    relu = bp.check_function(lambda t: max(0, t), "relu", slope=lambda t: 1 if t > 0 else 0)
    assert relu.verdict == "pass"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("f", "labels"),
    [
        (softmax_loss, "class numbers"),
        (lambda z, y: -(y * special.log_softmax(z, axis=1)).sum(axis=1), "one-hot rows"),
    ],
)
def test_softmax_labels_are_found_by_trying(f, labels):
    report = bp.check_function(f, "softmax-cross-entropy")
    assert report.verdict == "pass", str(report)
    assert f"Labels are {labels}." in report.notes


def test_the_type_is_read_from_the_answer():
    assert bp.check_function(lambda t: np.tanh(t.astype("f")), "tanh").dtype == "float32"


@pytest.mark.parametrize("f", [lambda t: t.missing, lambda t: None, lambda t: np.zeros(7)])
def test_code_that_cannot_run_is_an_error(f):
    assert bp.check_function(f, "tanh").verdict == "error"


@pytest.mark.parametrize(
    ("f", "against", "options", "words"),
    [
        (np.tanh, "gleu", {}, "gelu"),
        (np.tanh, np.tanh, {}, "against must be"),
        (np.tanh, "t + y", {}, "t"),
        ("tanh", "tanh", {}, "callable"),
        (np.tanh, "tanh", {"dtype": "int8"}, "dtype"),
        (np.tanh, "tanh", {"slope": 1}, "slope must be"),
    ],
)
def test_bad_input(f, against, options, words):
    with pytest.raises(bp.InputError, match=words):
        bp.check_function(f, against, **options)


def test_arb_confirms_only_true_accusations():
    target, right = target_of("softmax-cross-entropy"), 1 / (1 + math.exp(-1))
    given = {"z": [0.0, 1.0], "y": [1.0, 0.0]}
    assert confirmed(target, Point(given, "slope[1]", 0.5, right, 1e-15))
    assert not confirmed(target, Point(given, "slope[1]", right, 0.5, 1e-15))


def test_an_unconfirmed_accusation_is_undecided(monkeypatch):
    monkeypatch.setattr(examine, "confirmed", lambda *_: False)
    assert bp.check_function(np.sin, "tanh").verdict == "undecided"


def test_text_and_json():
    report = bp.check_function(lambda t: np.clip(t, 0, 6), "relu")
    lines = str(report).splitlines()
    assert lines[0].startswith("FAIL") and max(map(len, lines)) <= 80
    assert "    at     t = 7" in lines
    plain = json.loads(json.dumps(report.to_dict()))
    assert plain.keys() >= bp.Report().to_dict().keys()
    assert plain["verdict"] == "fail"
    assert 6 < plain["findings"][0]["ranges"][0]["low"] <= 6 + 1 / 64  # the step of the grid


@pytest.mark.parametrize("loss", ["squared", "(h - y)**2/2", "(y - h)*(y - h)*0.5"])
def test_a_loss_meets_negative_labels_however_it_is_spelt(loss):
    assert bp.check_function(lambda h, y: (h - y) ** 2 / 2, loss).verdict != "fail"
    assert bp.check_function(lambda h, y: (h - abs(y)) ** 2 / 2, loss).verdict == "fail"


def test_a_variant_is_known_in_an_activation_that_is_spelt_out():
    def gelu(t):
        return t * special.expit(1.702 * t)

    for against in ("gelu", "t*(1 + erf(t/sqrt(2)))/2"):
        assert "sigmoid-gelu" in codes(bp.check_function(gelu, against))


def test_an_absent_slope_is_named_in_the_first_line():
    assert "slope" in str(bp.check_function(np.tanh, "tanh")).splitlines()[0]
    whole = bp.check_function(special.expit, "sigmoid", slope=sigmoid_slope)
    assert "slope" not in str(whole).splitlines()[0]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("f", "slope", "against"),
    [
        (special.expit, sigmoid_slope, "sigmoid"),
        (lambda t: np.log1p(np.exp(t)), special.expit, "softplus"),
    ],
)
def test_a_fault_of_the_stated_size_changes_the_verdict(f, slope, against, sign, dtype):
    right = bp.check_function(f, against, slope=slope, dtype=dtype)
    factor = 1 + sign * right.sensitivity
    for value, part in ((lambda t: f(t) * factor, slope), (f, lambda t: slope(t) * factor)):
        assert bp.check_function(value, against, slope=part, dtype=dtype).verdict != right.verdict


@pytest.mark.parametrize(("slope", "verdict"), [(np.sign, "pass"), (np.ones_like, "fail")])
def test_the_root_of_a_square_is_the_absolute_value(slope, verdict):
    assert bp.check_function(np.abs, "sqrt(t**2)", slope=slope, dtype="float16").verdict == verdict
