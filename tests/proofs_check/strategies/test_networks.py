import pytest

from numeric.case import as_case
from numeric.dense.reference import reference
from numeric.objective import Objective
from numeric.rounding import FLOAT32
from proofs_check.strategies.networks import Space, survey


@pytest.mark.parametrize(
    "space", [Space(), Space(depths=(1,), outputs=1, lam=0.0), Space(sizes=(3, 2, 4), one_hot=True)]
)
def test_the_survey_is_valid_exact_and_reaches_saturation(space):
    cases = list(survey(Objective(), space, FLOAT32, seed=3))
    for case in cases:
        assert space.holds(as_case(case.thetas, case.X, case.Y, case.lam, Objective()))
        assert all((a.astype("float32") == a).all() for a in (*case.thetas, case.X))
    assert {reference(case, Objective(), FLOAT32).saturated for case in cases} == {False, True}
