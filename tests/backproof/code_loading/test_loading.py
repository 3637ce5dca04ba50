import inspect
import json
import sys
from textwrap import dedent

import pytest

from backproof.code_loading import load
from derivations.errors import InputError


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def write(folder):
    def write(name, text):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return name

    return write


def notebook(*cells, **metadata):
    code = [{"cell_type": "code", "source": dedent(c).splitlines(keepends=True)} for c in cells]
    prose = {"cell_type": "markdown", "source": "def f(): not code"}
    return json.dumps({"nbformat": 4, "metadata": metadata, "cells": [prose, *code]})


# In each, f() is 6 when Python itself runs the whole text.
NEEDED = {
    "constants": "A = 2\nB: int = A + 1\nB *= 2\ndef f(): return B",
    "computed": "import numpy as np\nA = np.sqrt(36)\ndef f(): return A",
    "unpacked": "A, (B, _) = 2, (3, 4)\nf = lambda: A * B",
    "alias": "def g(): return 6\nf = g",
    "partial": "from functools import partial\ndef g(a): return a\nf = partial(g, 6)",
    "factory": "def make(a):\n    return lambda: a\nf = make(6)",
    "rewrapped": "def f(): return 3\ndef twice(g): return lambda: 2 * g()\nf = twice(f)",
    "object": "class C:\n    def __init__(s): s.a = 6\nc = C()\ndef f(): return c.a",
    "table": "T = {}\nT['a'] = 1\nT.update(b=5)\ndef f(): return sum(T.values())",
    "loop": "T = []\nfor k in range(4):\n    T.append(k)\ndef f(): return sum(T)",
    "sum-in-loop": "T = 0\nfor k in range(4):\n    T += k\ndef f(): return T",
    "patched": "class C:\n    a = 1\nC.a = 2\nsetattr(C, 'b', 3)\ndef f(): return C.a * C.b",
    "global": "A = 0\ndef setup():\n    global A\n    A = 6\nsetup()\ndef f(): return A",
    "registry": "T = []\ndef add(x): T.append(x)\nadd(6)\ndef f(): return T[0]",
    "condition": "FAST = False\nif FAST:\n    def f(): return 5\nelse:\n    def f(): return 6",
    "fallback": "try:\n    import no_such as m\nexcept ImportError:\n    import math as m\n"
    "def f(): return m.factorial(3)",
    "main-guard": "def f(): return A\nif __name__ == '__main__':\n    A = 6\n    print(f())",
    "dataclass": "from dataclasses import dataclass\n@dataclass\nclass C:\n    a: int = 6\n"
    "def f(): return C().a",
    "default": "A = int('6')\ndef f(a=A): return a",
    "late-import": "import scipy.io as sio\ndef f(): return len(sio.whosmat.__name__) - 1",
    "modulo": "A = (13\n% 7)\ndef f(): return A",
    "named-like-work": "def one_hot_input(a): return a\nA = one_hot_input(6)\ndef f(): return A",
}


@pytest.mark.parametrize("style", NEEDED)
def test_a_definition_gets_what_it_uses(write, style):
    whole = {"__name__": "__main__"}
    exec(NEEDED[style], whole)
    assert load(write("net.py", NEEDED[style]) + ":f").value() == whole["f"]() == 6
    assert load("net.py").value.f() == 6


WORK = {
    "call": "train()",
    "assigned": "W = train()",
    "renamed": "def go():\n    for epoch in range(3): step()\nW = go()",
    "loop": "for i in range(5000):\n    step()",
    "short-loop": "for i in range(5):\n    W -= step()",
    "while": "while True:\n    step()",
    "method": "class N:\n    def fit(self): step()\nnet = N()\nnet.fit()",
    "plot": "import matplotlib.pyplot as plt\nplt.plot(step())",
    "data": "import numpy as np\nW = np.loadtxt(step())",
    "file": "with open('out.txt', 'w') as out:\n    W = step()",
    "prompt": "W = float(input(step()))",
    "print": "print(step())",
    "unused": "result = step()",
    "exit": "import sys\nsys.exit(step())",
    "main-guard": "if __name__ == '__main__':\n    W = step()",
    "try": "try:\n    train()\nexcept KeyboardInterrupt:\n    pass",
}


@pytest.mark.parametrize("style", WORK)
def test_work_is_not_run_and_is_reported(write, folder, capsys, style):
    head = "W = 1\ndef step():\n    print('ran')\n    return 1\ndef train(): return step()\n"
    loaded = load(write("net.py", f"{head}def f(): return W\n{WORK[style]}"))
    assert capsys.readouterr().out == ""
    assert "was not run" in loaded.notes[0]
    assert [path.name for path in folder.iterdir()] == ["net.py"]


def test_work_that_looks_cheap_is_stopped(write):
    text = "N = 10**12\ndef total():\n    for i in range(N): pass\nA = total()\ndef f(): return A"
    with pytest.raises(NameError, match=r"A is set at line 4 of net\.py"):
        load(write("net.py", text) + ":f").value()


@pytest.mark.parametrize(
    "change", ["A = float(input())", "A *= train()", "if no_such():\n    A = 2", "A = 1 / 0"]
)
def test_a_value_that_would_have_been_replaced_is_not_used(write, change):
    with pytest.raises(NameError, match=r"line 2 of net\.py"):
        load(write("net.py", f"A = 1\n{change}\ndef f(): return A") + ":f").value()


def test_a_result_does_not_replace_its_function(write):
    assert load(write("net.py", "def cost(): return 6\ncost = cost()") + ":cost").value() == 6


def test_a_model_loads_with_its_settings_and_untrained(write):
    pytest.importorskip("torch")
    write(
        "net.py",
        """
        from torch import nn
        WIDTH = 3
        model = nn.Sequential(nn.Linear(2, WIDTH), nn.Sigmoid())
        model = model.double()
        nn.init.zeros_(model[0].weight)
        for epoch in range(10):
            model(data).sum().backward()
        model = train(model)
        """,
    )
    weight = load("net.py:model").value[0].weight
    assert (weight.tolist(), str(weight.dtype)) == ([[0, 0]] * 3, "torch.float64")


@pytest.mark.parametrize(
    "line", ["import math, no_such as m", "from no_such.part import m", "from no_such import *"]
)
def test_a_missing_module_matters_only_when_used(write, line):
    text = f"{line}\nimport math\ndef f(a: m.T = 3): return math.factorial(a)\ndef g(): return m.x"
    module = load(write("net.py", text)).value
    assert module.f() == 6
    with pytest.raises(NameError, match="the module no_such is not installed"):
        module.g()


def test_a_definition_that_fails_says_why_and_leaves_no_older_one(write):
    write("net.py", "import no_such\ndef f(): pass\n@no_such.jit\ndef f(): pass")
    assert not hasattr(load("net.py").value, "f")
    with pytest.raises(InputError, match="the module no_such is not installed"):
        load("net.py:f")


HELPER = """
import no_such
SIX = int("6")
def six(): return SIX
def draw(): return no_such.draw()
open("trained.txt", "w").close()
"""


@pytest.mark.parametrize(
    ("helper", "line"),
    [
        ("a/b/utils.py", "from utils import six"),
        ("a/b/utils.py", "from utils import *"),
        ("a/b/utils.py", "from .utils import six"),
        ("a/b/utils.py", "def six():\n    import utils\n    return utils.six()"),
        ("a/b/numeric.py", "import numeric\nsix = numeric.six"),
        ("a/b/derivations.py", "from derivations import six"),
        ("a/b/lib/utils.py", "import lib.utils\nsix = lib.utils.six"),
        ("a/b/lib/__init__.py", "from lib import six"),
        ("a/common/utils.py", "from common import utils\nsix = utils.six"),
        ("a/common/utils.py", "from ..common.utils import six"),
        ("a/c/utils.py", "import sys\nsys.path.append('../c')\nfrom utils import six"),
    ],
)
def test_files_nearby_import_without_their_work_or_litter(write, folder, helper, line):
    before = list(sys.path)
    files = {write(helper, HELPER), write("a/b/net.py", f"{line}\ndef f(): return six()")}
    assert load("a/b/net.py:f").value() == 6
    assert {str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file()} == files
    assert sys.path == before
    assert sys.modules["derivations"].__path__


def test_two_folders_keep_their_own_helpers(write):
    for number in (1, 2):
        write(f"{number}/utils.py", f"import net\nA = {number}")
        write(f"{number}/net.py", "import utils\ndef f(): return utils.A")
    assert [load(f"{number}/net.py:f").value() for number in (1, 2)] == [1, 2]


def test_a_name_missing_from_a_helper_keeps_its_cause(write):
    write("utils.py", HELPER)
    with pytest.raises(NameError, match="the module no_such is not installed"):
        load(write("net.py", "from utils import *\ndef f(): return no_such.x") + ":f").value()


def test_modules_load_by_name(write):
    write("pack/net.py", "class C:\n    def f(): return 6\ninput()")
    assert load("pack.net:C.f").value() == 6
    assert load("math:factorial").value(3) == 6


def test_a_notebook_loads_its_last_definition(write):
    cells = [
        "%matplotlib inline\n!pip install x\nfiles = !ls\nimport math\nmath.exp?",
        "def f():\n    return 5",
        "%%bash\necho def f",
        "%%time\nif True:\n    %time A = 13 % 7\ntrain()",
        "f(",
        "  def f():\n      '''\n      %kept\n      '''\n      return A",
    ]
    loaded = load(write("net.ipynb", notebook(*cells)) + ":f")
    assert loaded.value() == 6
    assert "%kept" in loaded.value.__doc__
    assert "return A" in inspect.getsource(loaded.value)
    assert "the last one, at cell 6, counts" in " ".join(loaded.notes)
    assert "Cell 5 of net.ipynb is not valid Python" in " ".join(loaded.notes)


@pytest.mark.parametrize(
    "data",
    [
        "\ufeffdef f():\r\n    return 'é'\r\n".encode(),
        "def f():\r    return 'é'\r".encode(),
        "# -*- coding: latin-1 -*-\ndef f():\n    return 'é'".encode("latin-1"),
    ],
)
def test_text_is_decoded_as_python_does(folder, data):
    (folder / "net.py").write_bytes(data)
    assert load("net.py:f").value() == "é"


@pytest.mark.parametrize(
    ("name", "text", "target", "reason"),
    [
        ("net.py", "def f(:", "net.py", r"not valid Python \(line 1"),
        ("net.py", "a = 1\0", "net.py", "not valid Python"),
        ("net.py", "def cost(): pass", "net.py:cots", "Did you mean 'cost'"),
        ("net.py", "", "other.py:f", "no file or folder other.py"),
        ("net.py", "", "no_such:f", "no file, folder or module no_such"),
        ("net.ipynb", "[1]", "net.ipynb", "not a notebook"),
        ("net.ipynb", notebook("", kernelspec={"language": "julia"}), "net.ipynb", "julia"),
        ("net.ipynb", notebook("def f(): 1", "def f(): ("), "net.ipynb", "Cell 2"),
    ],
)
def test_what_cannot_load_says_why(write, name, text, target, reason):
    write(name, text)
    with pytest.raises(InputError, match=reason):
        load(target)
