import pytest

from derivations.errors import InputError
from numeric.objective import Objective


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"hidden": "rleu"}, "Did you mean 'relu'"),
        ({"hidden": "softmax"}, "output only"),
        ({"hidden": abs}, "must be a str"),
        ({"output": "sofmax"}, "Did you mean 'softmax'"),
        ({"output": "tanh"}, "between 0 and 1"),
        ({"loss": "cross_entropy"}, "Did you mean 'cross-entropy'"),
        ({"loss": "(h - t)**2"}, "Unknown variable 't'"),
        ({"reduction": "means"}, "Did you mean 'mean'"),
        ({"penalty": "-lam"}, "not negative"),
        ({"penalty": "9**9**9**9"}, "must be finite"),
        ({"penalty": "lam/n"}, "Unknown variable 'n'"),
        ({"penalize_bias": "no"}, "must be a bool"),
    ],
)
def test_a_bad_field_is_refused_at_once(fields, reason):
    with pytest.raises(InputError, match=reason):
        Objective(**fields)


@pytest.mark.parametrize(("reduction", "weight"), [("mean", 0.25), ("sum", 1), ("mean-all", 0.125)])
def test_the_weight_of_a_cost(reduction, weight):
    assert Objective(reduction=reduction).data_weight(m=4, K=2) == weight


def test_the_penalty_factor():
    assert Objective().penalty_factor(3.0, 4) == 0.375
    assert Objective(penalty="lam/sqrt(m)").penalty_factor(3.0, 4) == 1.5
    assert Objective(penalty="0").penalty_factor(3.0, 4) == 0
