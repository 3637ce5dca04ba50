import numpy as np
import pytest

import backproof as bp
from tests.support import networks as n


@pytest.mark.slow
@bp.parametrize_with_checks([n.stable], strict=True)
def test_right_code_passes_each_check(check):
    check()


@pytest.mark.slow
def test_only_the_check_at_fault_fails():
    mark = bp.parametrize_with_checks([n.altered(n.stable, grad=lambda g: 2 * g)])
    failed = []
    for parameter in mark.args[1]:
        try:
            parameter.values[0]()
        except AssertionError:
            failed.append(parameter.id)
    assert failed == ["changed-gradient"]


@pytest.mark.slow
def test_a_warning_raises_only_when_strict():
    assert bp.assert_correct(n.textbook).verdict == "warn"
    with pytest.raises(AssertionError, match="unstable"):
        bp.assert_correct(n.textbook, strict=True)


def test_code_that_cannot_run_raises():
    with pytest.raises(AssertionError, match="could not be run"):
        bp.assert_correct(lambda: None)


def test_no_implementations_is_an_error():
    with pytest.raises(bp.InputError, match="one or more"):
        bp.parametrize_with_checks([])


@pytest.mark.slow
def test_an_objective_is_never_taken_for_strict():
    with pytest.raises(bp.InputError, match="objective="):
        bp.assert_correct(n.stable, bp.Objective(hidden="relu"))
    with pytest.raises(AssertionError, match="relu -> sigmoid"):
        bp.assert_correct(n.stable, objective=bp.Objective(hidden="relu"), seed=np.int64(1))
