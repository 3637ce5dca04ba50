import numpy as np
import pytest

import backproof as bp
from backproof.adapters.frameworks import bind_framework
from backproof.networks import checking
from numeric.case import Case
from numeric.rounding import FLOAT32
from tests.support.framework_networks import spot_check

networks = pytest.importorskip("sklearn.neural_network")
MLPClassifier, MLPRegressor = networks.MLPClassifier, networks.MLPRegressor
pytestmark = pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
X = np.random.default_rng(0).normal(size=(12, 4))


@pytest.mark.slow
def test_the_multilabel_classifier_in_float64_is_equation_5():
    report = bp.check(MLPClassifier(activation="logistic"))
    assert report.objective == bp.Objective()
    assert report.verdict in ("pass", "warn"), report
    assert spot_check(MLPClassifier(activation="logistic")) == {"pass"}


def test_the_regressors_gradient_is_three_times_that_of_its_loss():
    model = MLPRegressor(hidden_layer_sizes=3, activation="tanh", max_iter=2).fit(X, X[:, :3])
    report = bp.check(model)
    assert report.verdict == "fail"
    (mismatch,) = report.findings[0].counterexample.mismatches
    assert mismatch.name == "J"
    assert mismatch.right / mismatch.got == pytest.approx(3)


@pytest.mark.slow
def test_the_classifier_clips_its_loss_in_float32():
    report = bp.check(MLPClassifier(activation="logistic"), dtype="float32")
    assert report.verdict == "warn", report
    (finding,) = report.findings
    (mismatch,) = finding.counterexample.mismatches
    # A clip at 2 u is within what rounding may do to the output, so no numbers can prove it.
    assert finding.code == "error-at-saturation"
    assert mismatch.got < mismatch.right

    binding = bind_framework(MLPClassifier(hidden_layer_sizes=()), FLOAT32)
    case = Case((np.array([[50.0, 0], [-50, 0]]),), np.zeros((1, 1)), np.array([[0.0, 1]]), 0.0)
    report = checking.run_case(binding, "", case, bp.Objective())
    (mismatch,) = report.findings[0].counterexample.mismatches
    assert (mismatch.got, mismatch.right) == pytest.approx((31.88, 100), abs=0.01)


@pytest.mark.parametrize(
    ("model", "y", "objective"),
    [
        (
            MLPClassifier(hidden_layer_sizes=(3, 2)),
            np.arange(12) % 3,
            bp.Objective("relu", "softmax"),
        ),
        (MLPClassifier(activation="tanh"), np.arange(12) % 2, bp.Objective("tanh")),
        (MLPRegressor(), X[:, 0], bp.Objective("relu", "identity", "squared")),
        (
            MLPRegressor(loss="poisson"),
            np.arange(12),
            bp.Objective("relu", "exp(t)", "h - y - y*log(h) + (y*log(y) if y > 0 else 0)"),
        ),
    ],
)
def test_a_fitted_model_gives_the_objective_and_is_left_as_it_was(model, y, objective):
    model.set_params(max_iter=2).fit(X, y)
    before = model.predict(X), model.get_params()
    assert bind_framework(model).objectives == (objective,)
    assert spot_check(model, objective=objective) == {"pass"}
    assert np.array_equal(model.predict(X), before[0])
    assert model.get_params() == before[1]


def test_sixteen_bit_types_are_refused():
    with pytest.raises(bp.InputError, match="no float16"):
        bp.check(MLPClassifier(), dtype="float16")
