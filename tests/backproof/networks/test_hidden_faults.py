"""Neither an unwritten half nor a right neighbour may let a file pass."""

import pytest

import backproof as bp
from backproof.networks import checking
from tests.support import networks
from tests.support.course_networks import CS231N, EX4, HEAD, RESULT, STAGES, module

pytestmark = pytest.mark.slow

STAGES_COST = STAGES[STAGES.index("    return -np.sum") : STAGES.index("\ndef backward")]


@pytest.mark.parametrize(
    ("source", "change", "verdict"),
    [
        (EX4, ("return J,", "return 0,"), "fail"),
        (EX4, ("    J += ", "    J = "), "fail"),
        (EX4.replace("nn_cost", "backprop"), ("return J,", "return np.nan,"), "fail"),
        (STAGES, (STAGES_COST, "    return 0.0"), "fail"),
        (STAGES, (STAGES_COST, "    pass"), "error"),
        (STAGES, (STAGES_COST, "    raise NotImplementedError"), "error"),
        (STAGES, (STAGES_COST, "    return np.log(AL).summ()"), "error"),
    ],
    ids=["zero", "penalty-alone", "nan", "own-function", "pass", "not-implemented", "raises"],
)
def test_an_unfinished_loss_beside_a_right_gradient_does_not_pass(source, change, verdict):
    assert bp.check(module(source, change)).verdict == verdict


@pytest.mark.parametrize(
    ("source", "change"),
    [
        (EX4, (RESULT, "return J, 0")),
        (EX4, (RESULT, "return J, []")),
        (CS231N, ("return J, grads", "return J, {}")),
        (CS231N, ("return J, grads", "return J, dict.fromkeys(grads)")),
    ],
    ids=["zero", "empty-list", "empty-dict", "nones"],
)
def test_an_unfinished_gradient_beside_a_right_loss_does_not_pass(source, change):
    assert bp.check(module(source, change)).verdict == "error"


def test_a_class_beside_a_native_function_is_said_to_be_unchecked():
    code = {"stable": networks.stable, "Net": type("Net", (), {"backward": lambda self: None})}
    assert "Not checked: Net. Name one, as in FILE:NAME." in checking.bind(code).notes


def test_a_function_beside_a_native_one_is_said_to_be_unchecked():
    code = {"stable": networks.stable, "nn_cost": module(EX4).nn_cost}
    assert "Not checked: nn_cost. Name one, as in FILE:NAME." in checking.bind(code).notes


def test_a_wrapper_that_gives_only_the_loss_does_not_hide_the_gradient():
    code = {"cost": networks.altered(networks.stable, grad=lambda g: 2 * g)}
    exec("def objective(*arguments):\n    return cost(*arguments)[0], None", code)
    assert bp.check(code).verdict == "fail"


def test_an_accuracy_beside_a_gradient_is_not_taken_for_a_loss():
    accuracy = ("return J,", "return np.mean(H.argmax(1) == y - 1),")
    assert (
        "the gradient from backprop."
        in checking.bind(module(EX4, ("nn_cost", "backprop"), accuracy)).notes[0]
    )


@pytest.mark.parametrize("body", ["pass", "raise NotImplementedError"])
def test_a_template_is_called_unfinished(body):
    with pytest.raises(bp.InputError, match=r"^nn_cost is unfinished"):
        checking.bind(module(f"def nn_cost{HEAD}\n    {body}"))


MASKLESS = CS231N.replace(" * (H > 0)", "")


@pytest.mark.parametrize(
    "other",
    [
        CS231N.replace("class Net", "class Other"),
        CS231N.replace("class Net", "class Other(Net)"),
    ],
    ids=["apart", "overriding"],
)
def test_a_right_class_does_not_hide_a_faulty_one(other):
    report = bp.check(module(MASKLESS + other))
    assert [finding.code for finding in report.findings] == ["hidden-slope-missing"]
    assert report.notes[0].startswith("Checked Net (fail), Other (warn).")


def test_classes_are_rivals_whether_or_not_they_take_a_lambda():
    plain = MASKLESS.replace("y=None, reg=0.0):", "y=None):\n        reg = 0")
    code = module(plain + CS231N.replace("class Net", "class Other"))
    assert list(checking.bind_each(code, None, None, {})) == ["Net", "Other"]
    heir = module(CS231N + "class Other(Net):\n    pass")
    assert list(checking.bind_each(heir, None, None, {})) == [""]
