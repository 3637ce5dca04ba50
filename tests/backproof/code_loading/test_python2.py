import ast
import builtins
import json
import os
import subprocess
import sys
import traceback

import pytest

import backproof as bp
from backproof.code_loading import load, python2
from backproof.code_loading.sources import read_blocks
from derivations.errors import InputError

OLD = "print 'loaded'\n"
HALF = "def f(): return 1/2\n"


@pytest.fixture
def loaded(tmp_path):
    def loaded(text, name="net.py", member=":f"):
        (tmp_path / name).write_text(text)
        return load(f"{tmp_path / name}{member}")

    return loaded


def notebook(*cells, **metadata):
    code = [{"cell_type": "code", "source": cell} for cell in cells]
    return json.dumps({"nbformat": 4, "metadata": metadata, "cells": code})


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("7/2, -7/2, 7/2., 7.0/2, True/2", (3, -4, 3.5, 3.5, 0)),
        ("(np.arange(4)/2).tolist(), np.int32(1)/2, (np.ones(1)/2)[0]", ([0, 0, 1, 1], 0, 0.5)),
        ("range(2) + [5], zip('a', 'b')", ([0, 1, 5], [("a", "b")])),
        ("map(abs, [-1]), map(None, [1, 2], [3])", ([1], [(1, 3), (2, None)])),
        ("filter(None, [0, 1]), filter(None, (0, 1)), filter(str.isalpha, 'a1')", ([1], (1,), "a")),
        ("round(2.5), round(-0.5), round(3)/2, round(0.125, 2)", (3.0, -1.0, 1.5, 0.13)),
        ("reduce(max, xrange(4)), unicode(1), long(2.5), cmp(1, 2)", (3, "1", 2, -1)),
        ("list({1: 2}.iteritems()), {1: 2}.has_key(1), {1: 2}.has_key(2)", ([(1, 2)], True, False)),
        ("{1: 2}.keys() + {1: 2}.values(), {1: 2}.itervalues().next()", ([1, 2], 2)),
        (
            "0777, 10L, 0xFL, 00, 010.5, 1 <> 2, `1`, ur'\\d'",
            (511, 10, 15, 0, 10.5, True, "1", r"\d"),
        ),
        ("[x for x in 1, 2]", [1, 2]),
        ("(lambda (a, (b, c)), d=4: [a, b, c, d])((1, (2, 3)))", [1, 2, 3, 4]),
        ("(lambda range, filter: (range, filter))(1, 2)", (1, 2)),
    ],
)
def test_an_expression_has_its_old_value(loaded, expression, value):
    f = loaded(f"{OLD}import numpy as np\ndef f(): return {expression}").value
    assert repr(np_free(f())) == repr(value)


def np_free(value):
    if isinstance(value, tuple):
        return tuple(map(np_free, value))
    return value.item() if hasattr(value, "item") else value


SIX = {
    "except": "def f():\n  try: raise KeyError,6\n  except (OSError,KeyError), e: return e.args[0]",
    "exec": "def f():\n  d = {}\n  exec 'a = 6' in d\n  return d['a']",
    "tuple": "def g(a_b, (a, # first\n  b)):\n  'doc'\n  return a_b*a*b\nf = lambda: g(1, (2, 3))",
    "tabs": "def f():\n\ta = 2\n        if a:\n\t    a *= 3\n\treturn a",
    "pickle": "import cPickle\nfrom cPickle import dumps\ndef f(): return cPickle.loads(dumps(6))",
    "itertools": "from itertools import izip, count\ndef f(): return next(izip(count(6)))[0]",
    "in-place": "def f():\n  a = xrange(14)[-1]\n  a /= 2\n  return a",
    "same-array": OLD
    + "import numpy\ndef f():\n  a = b = numpy.array([12.])\n  a /= 2\n  return b[0]",
    "index-once": OLD + "def f():\n  a, i = [1, 13], [0, 1]\n  a[i.pop()] /= 2\n  return a[1]",
    "own-div": OLD
    + "class C:\n  def __div__(s, b): return 3 * b\n  def g(s): return s/2\nf = C().g",
    "own-method": OLD + "class C:\n  def has_key(s): return 6\ndef f(): return C().has_key()",
    "constant": OLD + "A = 13/2\ndef f(): return A",
    "print-function": "from __future__ import print_function\ndef f(): return print(end='') or 6L",
}


@pytest.mark.parametrize("text", SIX.values(), ids=SIX)
def test_statements_have_their_old_meaning(loaded, text):
    assert loaded(text).value() == 6


def test_print_statements_print(loaded, capsys):
    text = "import sys\ndef f():\n  print 1, 2,\n  print'%d' % \\\n 3\n  print >>sys.stderr, 4, 5"
    loaded(text).value()
    assert tuple(capsys.readouterr()) == ("1 2 3\n", "4 5\n")


def test_a_print_to_a_file_is_python_2_though_python_3_parses_it(loaded, capsys):
    loaded("import sys\ndef f(): print >>sys.stderr, 1/2, 3").value()
    assert capsys.readouterr().err == "0 3\n"


@pytest.mark.parametrize(
    ("text", "half", "note"),
    [
        (OLD, 0, "syntax. It is read as Python 2, where / rounds integers down"),
        ("from __future__ import division\n" + OLD, 0.5, "true division"),
        ("def g(): return xrange(2)\n", 0, "uses Python 2's xrange"),
        ("from numpy import *\ndef g(): return xrange(2)\n", 0, "xrange"),
        ("import cPickle\n", 0, "cPickle"),
        ("def g(a): return xrange(a @ a)\n", 0.5, "may be meant for Python 3"),
        ("def g(a): print(xrange(a), end='')\n", 0.5, "may be meant for Python 3"),
        ("from functools import *\ndef g(a): return reduce(max, a)\n", 0.5, "may be meant"),
        ("def g(a): return a.iteritems()\n", 0.5, "may be meant for Python 3"),
        ("xrange = range\ndef g(): return xrange(2)\n", 0.5, None),
        ("from functools import reduce\ndef g(long): return reduce(long)\n", 0.5, None),
        ("try: range = xrange\nexcept NameError: pass\n", 0.5, None),
        ("try: import cPickle as pickle\nexcept: import pickle\n", 0.5, None),
        ("import sys\ntext = unicode if sys.version_info[0] < 3 else str\n", 0.5, None),
    ],
)
def test_division_follows_the_evidence_and_a_note_says_so(loaded, text, half, note):
    result = loaded(text + HALF)
    assert result.value() == half
    notes = [n for n in result.notes if "Python 2" in n]
    assert (note in notes[0] and f"1/2 is {half}." in notes[0]) if note else not notes


def test_python_3_gains_only_the_old_names_that_it_needs(loaded):
    assert loaded("def f(): return f'{next(map(abs, xrange(6, 7)))}'").value() == "6"
    probe = "def f():\n  try: return unicode\n  except NameError: return 3"
    assert loaded(probe).value() == 3
    assert not python2.BUILTINS.keys() & vars(builtins).keys()


@pytest.mark.parametrize(
    ("cells", "metadata", "half"),
    [
        ([HALF], {"language_info": {"version": "2.7.9"}}, 0),
        ([HALF], {"kernelspec": {"name": "python2"}}, 0),
        (["from __future__ import division", HALF], {"kernelspec": {"name": "python2"}}, 0.5),
        ([HALF, "%matplotlib inline\nprint 'a'\n!ls"], {}, 0),
        ([OLD + HALF], {"language_info": {"version": "3.6.1"}}, 0.5),
        (
            [
                "from __future__ import division",
                f"%%writefile u.py\n{HALF}",
                "import u\nf = u.f\nclass C: 1",
            ],
            {"kernelspec": {"name": "python2"}},
            0,
        ),
    ],
)
def test_a_notebook_is_one_version_throughout(loaded, cells, metadata, half):
    assert loaded(notebook(*cells, **metadata), "net.ipynb").value() == half


def test_a_package_imports_its_own_modules_implicitly(loaded, tmp_path):
    (tmp_path / "pack").mkdir()
    (tmp_path / "pack/__init__.py").write_text("from inner import f")
    (tmp_path / "pack/inner.py").write_text(OLD + HALF)
    assert loaded("import pack\ndef f(): return pack.f(), 1/2").value() == (0, 0.5)


def test_lines_and_columns_stay(loaded, tmp_path):
    f = loaded("def f((a,\n  b)):\n  print a, \\\n    b\n  print a / b\n").value
    with pytest.raises(ZeroDivisionError) as caught:
        f((1, 0))
    (frame,) = (s for s in traceback.extract_tb(caught.tb) if s.filename.endswith("net.py"))
    assert (frame.lineno, frame.colno, frame.end_colno) == (5, 8, 13)


def test_blocks_run_in_any_namespace_with_the_builtins(tmp_path):
    (tmp_path / "a.py").write_text("a = len(range(7) + [])/2\na /= 2L")
    ((block,), _) = read_blocks(tmp_path / "a.py")
    names = {"__builtins__": vars(builtins) | python2.BUILTINS}
    exec(compile(ast.Module(block.body, []), block.filename, "exec"), names)
    assert names["a"] == 1


def test_a_slip_in_python_2_is_reported_at_its_own_line(loaded):
    with pytest.raises(InputError, match=r"not valid Python \(line 3"):
        loaded(OLD + "a = 1\nb = = 2\n")


def test_translating_writes_no_cache_and_logs_nothing(tmp_path):
    (tmp_path / "net.py").write_text(OLD + HALF)
    code = (
        "import logging, sys; from backproof.code_loading import load;"
        "logging.basicConfig(level=0); print(load(sys.argv[1]).value())"
    )
    home = tmp_path / "home"
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    command = [sys.executable, "-c", code, f"{tmp_path / 'net.py'}:f"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr, home.exists()) == ("0\n", "", False)


NETWORK = """
import numpy as np

def cost(thetas, X, Y, lam):
    m = len(X)
    print "samples:", m
    A = np.c_[np.ones(m), X]
    H = np.c_[np.ones(m), 1 / (1 + np.exp(-A.dot(thetas[0].T)))]
    Z = H.dot(thetas[1].T)
    top = 1 / (1 + np.exp(-Z)) - Y
    low = (top.dot(thetas[1]) * H * (1 - H))[:, 1:]
    free = map(lambda t: np.c_[np.zeros(len(t)), t[:, 1:]], thetas)
    J = (np.logaddexp(0, Z) - Y * Z).sum() + lam / 2 * sum((f**2).sum() for f in free)
    sums = [low.T.dot(A), top.T.dot(H)]
    return J / m, [ONE / m * (sums[i] + lam * free[i]) for i in xrange(2)]
"""


@pytest.mark.parametrize(("one", "verdict"), [("1.0", "pass"), ("1", "fail")])
def test_integer_division_is_judged_as_python_2_ran_it(loaded, one, verdict):
    assert bp.check(loaded(NETWORK.replace("ONE", one), member="").value).verdict == verdict
