import numpy as np
import pytest

from numeric.case import as_case
from numeric.dense.reference import reference
from numeric.generated.catalogue import ACTIVATIONS
from numeric.objective import Objective
from numeric.rounding import FLOAT32, FLOAT64, Allowance, precision_of
from tests.support.enclosures import enclose
from tests.support.networks import in_float32, network, random_case

ml_dtypes = pytest.importorskip("ml_dtypes")


def one_unit(weight, precision=FLOAT64, lam=0.0, x=1.0, **fields):
    objective = Objective(**fields)
    case = as_case([[[0, weight]], [[0, 1]]], [[x]], [[1]], lam, objective)
    return reference(case, objective, precision)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_rounding_agrees_with_the_type_itself(dtype):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=2000) * 2.0 ** rng.integers(-140, 12, 2000)).astype(np.float32)
    rounded = precision_of(dtype).round(values.astype(float))
    assert (rounded == values.astype(dtype).astype(float)).all()
    assert precision_of(dtype).largest == float(ml_dtypes.finfo(dtype).max)


@pytest.mark.parametrize("unit", ACTIVATIONS)
def test_the_bound_holds_arb_and_float32_and_is_narrow(unit):
    objective = Objective(hidden=unit, output=unit, loss="squared")
    arguments = random_case([3, 4, 2], 3)
    case = as_case(*arguments, objective)
    truth, exact = enclose(case, objective), reference(case, objective, FLOAT64, Allowance.STABLE)
    for interval, part in zip([truth.loss, *truth.grads], exact.parts, strict=True):
        assert (interval.distance(part.value) <= part.error).all()
    J, grads = in_float32(network(objective))(*arguments)
    for got, part in zip([J, *grads], reference(case, objective, FLOAT32).parts, strict=True):
        assert (abs(got - part.value) <= part.error).all()
        assert part.error.max() < 1e-4


def test_saturation_begins_within_the_root_of_u():
    # sigmoid(-t) is 2**-26.5 at t = 18.37, and 2**-12 at t = 8.32.
    assert [one_unit(t).saturated for t in (18.3, 18.4)] == [False, True]
    assert [one_unit(t, FLOAT32).saturated for t in (8.3, 8.4)] == [False, True]
    assert one_unit(-1000, hidden="relu").ordinary


def test_a_kink_allows_the_slopes_between_its_sides_and_no_others():
    right = one_unit(0, hidden="relu")
    value, error = right.grads[0].value[0, 0], right.grads[0].error[0, 0]
    assert right.kink
    assert (value - error, value + error) == pytest.approx((-0.5, 0), abs=1e-12)


def test_squares_overflow_even_when_lambda_is_zero():
    assert one_unit(300, precision_of("float16"), x=0).overflow
    assert not one_unit(100, precision_of("float16"), x=0).overflow
