"""What can be said about an install without making one. `make test-install` makes one."""

import ast
import re
import sys
from importlib.metadata import packages_distributions

import pytest

import backproof as bp
from backproof.process.extras import install_advice
from backproof.process.shadowing import PACKAGES
from tests.stress.install.building import PROJECT, ROOT
from tests.stress.install.user import Failure, User

EXTRAS = {
    "plot": "matplotlib",
    "torch": "torch",
    "jax": "jax",
    "sklearn": "sklearn",
    "bfloat16": "ml_dtypes",
}


def imported():
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


@pytest.mark.slow
def test_the_dependencies_are_exactly_what_is_imported():
    modules = set(imported()) - {*sys.stdlib_module_names, *PACKAGES, *EXTRAS.values()}
    owners = packages_distributions()
    needed = {owners[module][0].lower().replace("_", "-") for module in modules}
    assert needed == {re.match(r"[\w-]+", entry)[0] for entry in PROJECT["dependencies"]}


def test_advice_names_the_package_of_an_extra_and_guesses_no_other():
    for extra, module in EXTRAS.items():
        package = PROJECT["optional-dependencies"][extra][0].partition(">")[0]
        assert install_advice(module) == f"Run `pip install {package}`"
    assert install_advice("cs231n") == ""


def test_bfloat16_is_not_quietly_replaced_by_float32(monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(bp.InputError, match="pip install ml-dtypes"):
        bp.check(lambda thetas, X, Y, lam: (0.0, thetas), dtype="bfloat16")

    def exercise(nn_params, input_layer_size, hidden_layer_size, num_labels, X, y, lambda_):
        return 0.0, nn_params

    with pytest.raises(bp.InputError, match="pip install ml-dtypes"):
        bp.check(exercise, convention="ex4", dtype="bfloat16")


def test_pytorch_has_its_own_bfloat16(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    assert bp.check_function(torch.relu, "relu", dtype="bfloat16").verdict == "pass"


@pytest.mark.parametrize(
    "script",
    ["mkdir .hypothesis", "touch ../files/x", "mktemp", "touch ~/x", "exit 1", "echo Traceback"],
)
def test_the_install_cases_notice_litter_and_failure(tmp_path, script):
    user = User(tmp_path)
    user.run("touch asked-for", writes=["asked-for"])
    with pytest.raises(Failure):
        user.run(f"sh -c '{script}'")
