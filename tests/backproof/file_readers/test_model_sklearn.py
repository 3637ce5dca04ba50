import numpy as np
import pytest

from backproof.file_readers.models import as_model
from derivations.errors import InputError
from tests.support.logits import logits

pytest.importorskip("sklearn")
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X = np.random.default_rng(0).normal(3, 5, size=(30, 4))


def mlp(activation="relu"):
    return MLPClassifier((5, 3), activation, max_iter=3, random_state=0)


@pytest.mark.parametrize("activation", ["logistic", "relu", "tanh", "identity"])
@pytest.mark.parametrize("labels", [[1, -1], ["9", "10", "8"]])
@pytest.mark.parametrize("scalers", [[], [MinMaxScaler(), StandardScaler()]])
def test_probabilities_and_classes_agree(activation, labels, scalers):
    y = np.resize(labels, len(X))
    fitted = make_pipeline(*scalers, mlp(activation)).fit(X, y)
    model = as_model(fitted if scalers else fitted[-1])
    scores = logits(model, X)
    odds = np.exp(scores if len(labels) > 2 else np.c_[0 * scores, scores])
    np.testing.assert_allclose(odds / odds.sum(1, keepdims=True), fitted.predict_proba(X))
    np.testing.assert_array_equal(fitted.classes_[model.encode(y)[0]], y)


def test_other_estimators_are_refused_by_name():
    for estimator, words in [
        (mlp(), "not fitted"),
        (MLPRegressor(), "MLPRegressor"),
        (mlp().fit(X, X > 3), "multilabel"),
        (make_pipeline(Normalizer(), mlp()).fit(X, X[:, 0] > 3), "Normalizer"),
    ]:
        with pytest.raises(InputError, match=words):
            as_model(estimator)
