import pytest

import backproof as bp
from backproof.code_loading import load, neighbours
from backproof.conventions.definitions import definitions_of

SIX = "def six(): return 6"
NET = "import sys\nsys.path.append('E:/old/week2')\nfrom unit import six\ndef f(): return six()"


@pytest.fixture
def loaded(tmp_path):
    """Writes the files of a course, and loads week3/net.py."""

    def loaded(files, net=NET, member=":f"):
        for name, text in {**files, "week3/net.py": net}.items():
            path = tmp_path / "course" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return load(f"{tmp_path}/course/week3/net.py{member}")

    return loaded


@pytest.mark.parametrize("net", [NET, "def f():\n    import unit\n    return unit.six()"])
@pytest.mark.parametrize(
    ("file", "shown"),
    [
        ("week2/unit.py", "../week2/unit.py"),
        ("week2/code/unit/__init__.py", "../week2/code/unit"),
        ("week3/a/b/c/unit.py", "a/b/c/unit.py"),
    ],
)
def test_the_only_match_nearby_is_used_and_named(loaded, net, file, shown):
    ignored = {".old/unit.py": "", "venv/pyvenv.cfg": "", "venv/unit.py": ""}
    result = loaded({file: SIX, **ignored}, net)
    assert result.value() == 6
    assert f"It is taken from {shown}, the only match" in result.notes[-1]


def test_several_matches_are_listed(loaded):
    f = loaded({"week2/unit.py": SIX, "week3/lib/unit.py": SIX}).value
    with pytest.raises(NameError, match=r"any of \.\./week2/unit\.py, lib/unit\.py"):
        f()


def test_the_import_path_and_installed_modules_come_first(loaded):
    files = {"week3/unit.py": SIX, "week2/unit.py": "", "week2/colorsys.py": ""}
    result = loaded(files, f"from colorsys import ONE_THIRD\n{NET} * ONE_THIRD")
    assert (result.value(), result.notes) == (2, ())


@pytest.mark.parametrize("limit", ["depth", "entries", "shared", "home"])
def test_the_search_is_bounded(loaded, tmp_path, monkeypatch, limit):
    files = {"a/b/c/d/unit.py" if limit == "depth" else "week2/unit.py": SIX}
    if limit == "entries":
        monkeypatch.setattr(neighbours, "_MAX_ENTRIES", 3)
    elif limit == "shared":
        (tmp_path / "course").mkdir()
        (tmp_path / "course").chmod(0o1700)
    elif limit == "home":
        monkeypatch.setenv("HOME", str(tmp_path / "course"))
    with pytest.raises(NameError, match="the module unit is not installed"):
        loaded(files).value()


PARTS = {
    "week3/ahead.py": """
import numpy as np
def forward(X, params):
    H = np.tanh(params["W1"] @ X + params["b1"])
    return 1 / (1 + np.exp(-params["W2"] @ H - params["b2"])), (X, H, params["W2"])
def cost(AL, Y):
    return -np.log(np.where(Y == 1, AL, 1 - AL)).sum() / Y.shape[1]
""",
    "week3/behind.py": """
def backward(AL, Y, cache):
    X, H, W2 = cache
    d2 = (AL - Y) / Y.shape[1]
    d1 = W2.T @ d2 * (1 - H * H)
    return {"dW1": d1 @ X.T, "db1": d1.sum(1)[:, None], "dW2": d2 @ H.T, "db2": d2.sum(1)[:, None]}
""",
}
IMPORTS = "from ahead import forward, cost\nfrom behind import backward\nfrom json import dumps\n"


@pytest.mark.parametrize(("slope", "verdicts"), [("H * H", {"pass", "warn"}), ("H", {"fail"})])
def test_a_file_that_only_imports_the_parts_is_judged_on_them(loaded, slope, verdicts):
    files = {name: text.replace("H * H", slope) for name, text in PARTS.items()}
    assert bp.check(loaded(files, IMPORTS, "").value).verdict in verdicts


@pytest.mark.parametrize(
    ("own", "members"),
    [
        ("def plot_costs(costs): pass", {"forward", "cost", "backward", "plot_costs"}),
        ("def gradient(params, X, Y): pass", {"gradient"}),
        ("class Network: pass", {"Network"}),
    ],
)
def test_imports_do_not_compete_with_a_files_own_code(loaded, own, members):
    assert definitions_of(loaded(PARTS, IMPORTS + own, "").value).members.keys() == members
