import pickle

import numpy as np
import pytest

import backproof as bp
from backproof.conventions.errors import NothingFoundError
from backproof.conventions.objectives import choose
from backproof.conventions.presets import PRESETS, Preset
from backproof.networks import checking
from numeric.case import Case
from tests.support import networks
from tests.support.course_networks import CS231N, EX4, HEAD, NIELSEN, RESULT, STAGES, module
from tests.support.plain_network import random_problem

UNPACK = EX4[EX4.index("    T1 = ") : EX4.index("    m = ")]
NUMERICAL = """
def slopes(p, a, b, c, X, y, lam):
    steps = np.eye(len(p)) * 1e-5
    at = lambda q: nn_cost(q, a, b, c, X, y, lam)
    return np.array([(at(p + e) - at(p - e)) / 2e-5 for e in steps])
"""
DECOYS = """
def hits(p, a, b, c, X, y, lam):
    return float(np.mean(X[:, 0] * p[0] > y))
def go(p, a, b, c, X, y, epochs):
    raise KeyboardInterrupt
def ask(p, a, b, c, X, y, lam):
    return input()
"""
TWO = EX4.replace(RESULT, "return J") + EX4.replace("nn_cost", "g").replace("return J, ", "return ")

# By name: source, the changes to it, and words that the notes must have.
RIGHT = {
    "ex4": (EX4, [], "F order"),
    "c-order": (EX4, [('"F"', '"C"'), ("y - 1", "y")], "labels from 0"),
    "column-labels": (EX4, [("y - 1", "y[:, 0] - 1")], "from 1 as (m, 1)"),
    "one-hot": (EX4, [("np.eye(c)[y - 1]", "y")], "one-hot"),
    "matrix": (EX4, [(RESULT, "return np.matrix(J), np.matrix(" + RESULT[10:] + ").T")], "ex4"),
    "data-first": (EX4, [(HEAD, "(p, X, y, lam, a, b, c):")], "ex4"),
    "nameless": (EX4, [(HEAD, "(p, u, v, a, b, c, r=0):\n    X, y, lam = u, v, r")], "ex4"),
    "rate-named": (EX4, [("lam", "learning_rate")], "ex4"),
    "star-args": (EX4, [(HEAD, "(p, *args):\n    a, b, c, X, y, lam = args")], "ex4"),
    "sizes-list": (EX4, [(HEAD, "(p, s, X, y, lam):\n    a, b, c = s")], "one hidden layer"),
    "fixed-k": (EX4, [("np.eye(c)", "np.eye(10)")], "K = 10"),
    "binary-label-vector": (
        EX4,
        [(HEAD, "(p, a, b, X, y, lam):\n    c = 1"), ("np.eye(c)[y - 1]", "y[:, None]")],
        "labels 0 or 1",
    ),
    "global-sizes": ("a, b, c = 12, 7, 4\n" + EX4, [(HEAD, "(p, X, y, lam):")], "12-7-4"),
    "global-lambda": ("lam = 3\n" + EX4, [(", lam):", "):")], "lam = 3"),
    "ones-attached": (EX4, [("np.c_[np.ones(m), X]", "X")], "1 attached"),
    "separate": (
        EX4,
        [(HEAD, "(T1, T2, c, X, y, lam):"), (UNPACK, ""), (RESULT, "return J, G1, G2, H")],
        "separate",
    ),
    "unpenalised-too": (EX4, [("return J,", "return 1.5, H, J,")], "loss and gradient"),
    "two-functions": (TWO + NUMERICAL + DECOYS, [], "loss from nn_cost, the gradient from g."),
    "loss-only": (EX4 + DECOYS, [(RESULT, "return J")], "the loss from nn_cost."),
    "stages": (STAGES, [], "forward pass forward"),
    "stages-without-a-cost": (
        STAGES,
        [("def cost(", "def plot(path, ")],
        "forward, the gradient from",
    ),
    "stages-tanh": (
        STAGES,
        [
            ("np.maximum(", "np.tanh("),
            ('["b1"], 0)', '["b1"])'),
            ('(cache["A1"] > 0)', '(1 - cache["A1"] ** 2)'),
            ("backward(AL, Y, cache):", 'backward(parameters, cache, X, Y):\n    AL = cache["A2"]'),
        ],
        "gradient from backward",
    ),
    "stages-one-output": (
        STAGES,
        [
            (
                "np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL))",
                "(Y @ np.log(AL).T + (1 - Y) @ np.log(1 - AL).T)",
            )
        ],
        "K = 1",
    ),
    "cs231n": (CS231N, [], "cs231n"),
    "cs231n-full-penalty": (
        CS231N,
        [("0.5 * reg", "reg"), ("+ reg * W", "+ 2 * reg * W")],
        "cs231n",
    ),
    "cs231n-held-lambda": (
        CS231N,
        [
            (
                "input_size, hidden_size, output_size, std=1e-4):",
                "input_size=3072, hidden_size=100, output_size=10, std=1e-4, alpha=0.0):\n"
                "        self.alpha = alpha",
            ),
            ("y=None, reg=0.0):", "y=None):\n        reg = self.alpha"),
        ],
        "cs231n",
    ),
    "cs231n-fixed": (
        CS231N,
        [
            (
                "input_size, hidden_size, output_size, std=1e-4):",
                "std=1e-4):\n        input_size, hidden_size, output_size = 5, 7, 4",
            )
        ],
        "5-7-4",
    ),
    "cs231n-function": (
        CS231N[CS231N.index("    def loss") :].replace("\n    ", "\n").lstrip(),
        [("self, X, y=None", "X, model, y=None"), ("self.params", "model")],
        "cs231n",
    ),
    "from-scratch": (
        CS231N + "    def loss(self, x, t):\n        return self._both(x, t.argmax(1))[0]\n"
        "    def gradient(self, x, t):\n        return self._both(x, t.argmax(1))[1]\n",
        [
            (
                "def loss(self, X, y=None, reg=0.0):",
                "def _both(self, X, y):\n        reg = 0",
            )
        ],
        "Net",
    ),
    "nielsen": (NIELSEN, [], "update step"),
    "nielsen-backprop": (NIELSEN[: NIELSEN.index("    def update")], [], "Network.backprop"),
    "nielsen-weights-first": (
        NIELSEN[: NIELSEN.index("    def update")],
        [("nb, nw\n", "nw, nb\n")],
        "backprop",
    ),
    "nielsen-held-rate": (
        NIELSEN,
        [
            ("sizes):", "sizes, eta=3.0):\n        self.eta = eta"),
            ("batch, eta, lmbda, n):", "batch, lmbda, n):\n        eta = self.eta"),
        ],
        "update step",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RIGHT)
def test_right_code_is_read_rightly(name):
    source, changes, words = RIGHT[name]
    binding = checking.bind(module(source, *changes))
    assert words in " ".join(binding.notes)
    space = binding.subject.space
    thetas, X, Y = random_problem(space.sizes or (3, 5, space.outputs or 4), 6)
    case = Case(tuple(thetas), X, Y, 0.75 if space.lam is None else space.lam)
    report = checking.run_case(binding, name, case, choose(binding, {})[0])
    assert report.verdict == "pass", str(report)


FAULTY = {
    "gradient-in-another-order": (EX4, [('ravel("F")', 'ravel("C")')], "F order"),
    "wrong-column": (EX4, [("T1[:, 1:] ** 2", "T1[:, :-1] ** 2")], "biases first"),
    "lambda-ignored": (EX4, [("lam /", "0 /")], "F order"),
    "forward-without-bias": (EX4, [("np.ones(m)", "np.zeros(m)")], "labels from 1"),
    "beside-a-numerical-gradient": (TWO + NUMERICAL, [("D2.T @ A1 / m", "D2.T @ A1")], "from g."),
    "beside-a-right-unpenalised-one": (
        EX4,
        [("J += lam / (2 * m)", "J0 = J\n    J += lam / m"), ("return J,", "return J0, J,")],
        "ex4",
    ),
    "sign-that-a-swap-would-undo": (
        STAGES,
        [("backward(AL, Y, cache):", "backward(p, q, cache):\n    AL, Y = q, p")],
        "backward",
    ),
    "half-penalty-in-loss-alone": (CS231N, [("+ reg * W", "+ 2 * reg * W")], "cs231n"),
    "rate-left-out": (NIELSEN, [("eta * lmbda", "lmbda")], "update step"),
    "beside-a-need-for-every-class": (
        EX4,
        [("np.eye(c)[y - 1]", "1.0 * (y[:, None] == np.unique(y))"), ("A1 / m", "A1")],
        "every class",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTY)
def test_no_layout_or_objective_absorbs_a_fault(name):
    source, changes, words = FAULTY[name]
    report = bp.check(module(source, *changes))
    assert report.verdict == "fail", str(report)
    assert words in " ".join(report.notes)


@pytest.mark.slow
@pytest.mark.parametrize("source", [EX4, STAGES, CS231N, NIELSEN])
def test_right_code_passes_the_whole_search(source):
    assert bp.check(module(source)).verdict in ("pass", "warn")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "change"),
    [
        (EX4, ("D3 = H - Y", "D3 = Y - H")),
        (STAGES, ("(AL - Y)", "(Y - AL)")),
        (CS231N, ("D.sum(0)", "2 * D.sum(0)")),
        (NIELSEN, ("A[-1] - y", "y - A[-1]")),
    ],
)
def test_the_reproduction_prints_the_number_that_was_reported(source, change):
    code = module(source, change)
    report = pickle.loads(pickle.dumps(bp.check(code)))
    printed = []
    script = str(report).rpartition("To reproduce:")[2].strip().partition("\n\n")[0]
    exec(script, {**vars(code), "print": printed.append})
    got = report.findings[0].counterexample.mismatches[-1].got
    assert np.isclose(flattened(printed), got).any()


def flattened(value):
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return np.concatenate([flattened(item) for item in items])
    return np.ravel(value)


@pytest.mark.slow
def test_a_gradient_of_the_wrong_size_is_an_error_and_not_left_out():
    report = bp.check(module(EX4, ('G2.ravel("F")', 'G2[:, 1:].ravel("F")')))
    assert report.verdict == "error"
    assert "Wrong shape" in report.error


@pytest.mark.slow
def test_rivals_are_refused_with_the_flag_that_settles_it():
    code = module(EX4 + EX4.replace("nn_cost", "looped_cost").replace("H - Y", "Y - H"))
    with pytest.raises(bp.InputError, match="--as ex4,gradient=nn_cost"):
        checking.bind(code)
    assert bp.check(code, convention="ex4,gradient=looped_cost").verdict == "fail"


@pytest.mark.slow
def test_a_stated_layout_or_objective_is_not_second_guessed():
    assert bp.check(module(EX4).nn_cost, convention="ex4,order=C,labels=from-1").verdict == "fail"
    assert (
        bp.check(module(CS231N).Net, bp.Objective("relu", "softmax", penalty="lam")).verdict
        == "fail"
    )


@pytest.mark.slow
def test_an_instance_is_checked_at_its_sizes_and_left_as_it_was():
    net = module(CS231N).Net(3, 5, 4)
    before, state = pickle.dumps(net.params), np.random.get_state()[1].copy()
    report = bp.check(net)
    assert report.verdict in ("pass", "warn")
    assert "3-5-4" in " ".join(report.notes)
    assert pickle.dumps(net.params) == before
    assert (np.random.get_state()[1] == state).all()


@pytest.mark.slow
def test_a_tuple_of_functions_is_checked_together():
    code = module(STAGES, ("(AL - Y)", "(AL - Y) * 2"))
    assert bp.check((code.forward, code.cost, code.backward)).verdict == "fail"


@pytest.mark.slow
def test_another_layout_takes_one_record():
    def f(X, Y, layers, lam):
        J, grads = networks.stable([np.c_[b, W.T] for W, b in layers], X, Y, lam)
        return J, [(g[:, 1:].T, g[:, 0]) for g in grads]

    mine = bp.Convention(
        arguments="X, Y, weights, lam", packing="pairs", bias="apart", orientation="in-out"
    )
    assert bp.check(f, convention=mine).verdict == "pass"


def test_native_code_for_one_depth_is_limited_and_says_so():
    def ridge(thetas, X, Y, lam):
        (theta,) = thetas
        R = X @ theta[:, 1:].T + theta[:, 0] - Y
        J = ((R**2).sum() + lam * (theta[:, 1:] ** 2).sum()) / (2 * len(X))
        return J, [np.c_[R.sum(0), R.T @ X + lam * theta[:, 1:]] / len(X)]

    report = bp.check(ridge, bp.Objective(output="identity", loss="squared"))
    assert report.verdict == "pass"
    assert "no hidden layer" in report.notes[0]


def test_code_that_raises_at_some_depths_is_an_error():
    report = bp.check(lambda t, X, Y, lam: networks.stable(t, X, Y, lam) if len(t) < 4 else t[9])
    assert (report.verdict, len(report.error_input.thetas)) == ("error", 4)


@pytest.mark.parametrize("text", ["ex5", "ex4,order=Z", "ex4,F", "ex4,colour=red", "depth=two", 3])
def test_a_bad_convention_is_refused(text):
    with pytest.raises(bp.InputError):
        checking.bind(networks.stable, text)


@pytest.mark.slow
def test_finding_nothing_quotes_what_the_likeliest_call_raised():
    with pytest.raises(bp.InputError, match=r"Cannot run nn_cost. NameError.*logistic"):
        checking.bind(module(EX4, ("sigmoid(A1", "logistic(A1")))


@pytest.mark.slow
@pytest.mark.parametrize(
    "coding",
    [
        "1.0 * (y[:, None] == np.unique(y))",
        "np.eye(c)[np.unique(y, return_inverse=True)[1]]",
        "np.eye(y.max())[y - 1]",
    ],
)
def test_code_that_needs_every_class_is_given_every_class(coding):
    report = bp.check(module(EX4, ("np.eye(c)[y - 1]", coding)))
    assert report.verdict in ("pass", "warn"), str(report)
    assert "lack a class are not checked" in " ".join(report.notes)
    assert not checking.bind(module(EX4)).subject.space.every_class


@pytest.mark.slow
def test_code_for_one_output_is_held_to_more_only_if_it_or_the_user_says_so():
    mean = ("np.log(1 - AL)) / Y.shape[1]", "np.log(1 - AL)) / Y.size")
    report = bp.check(module(STAGES, mean))
    assert report.verdict == "warn", str(report)
    assert "Only K = 1" in " ".join(report.notes)
    assert "one-output-only" in codes(report)
    assert "one-output-only" not in codes(bp.check(module(STAGES, mean), convention="outputs=1"))
    assert bp.check(module(STAGES, mean), convention="outputs=3").verdict == "fail"
    said = ("def cost(AL, Y):", 'def cost(AL, Y):\n    "For multi-label data."')
    assert bp.check(module(STAGES, mean, said)).verdict == "fail"


def codes(report):
    return [finding.code for finding in report.findings]


@pytest.mark.slow
def test_a_loss_for_one_output_is_no_second_fault_beside_a_wrong_gradient():
    mean = ("np.log(1 - AL)) / Y.shape[1]", "np.log(1 - AL)) / Y.size")
    report = bp.check(module(STAGES, mean, (' * (cache["A1"] > 0)', "")))
    assert codes(report) == ["hidden-slope-missing"]


@pytest.mark.slow
def test_a_preset_is_one_entry(monkeypatch):
    def f(X, Y, layers, lam):
        J, grads = networks.stable([np.c_[b, W.T] for W, b in layers], X, Y, lam)
        return J, [(g[:, 1:].T, g[:, 0]) for g in grads]

    pairs = bp.Convention(packing="pairs", bias="apart", orientation="in-out")
    monkeypatch.setitem(PRESETS, "pairs", Preset(pairs))
    for convention in (None, "pairs"):
        assert checking.bind({"f": f}, convention).notes[0].startswith("Read as pairs")


BACKPROP = NIELSEN[: NIELSEN.index("    def update")]
COST = """
    def cost(self, a, y):
        return -np.sum(y * np.log(a) + (1 - y) * np.log(1 - a))
"""
FEEDFORWARD = """
    def feedforward(self, a):
        for w, b in zip(self.weights, self.biases):
            a = sigmoid(w @ a + b)
        return a
"""


@pytest.mark.slow
def test_a_cost_of_the_outputs_is_never_given_the_inputs():
    report = bp.check(module(BACKPROP + COST + FEEDFORWARD))
    assert report.verdict in ("pass", "warn"), str(report)
    assert "the loss from Network.cost" in report.notes[0]
    faulty = bp.check(module(BACKPROP + COST + FEEDFORWARD, ("-np.sum", "-np.mean")))
    assert [finding.code for finding in faulty.findings] == ["mean-over-outputs"]
    assert bp.check(module(BACKPROP + COST)).verdict == "error"  # nothing gives it the outputs
    alone = bp.check(module(BACKPROP + COST), convention="loss=none")
    assert (alone.verdict, alone.absent) == ("pass", ("loss",))


@pytest.mark.slow
def test_a_slope_applied_twice_fails_only_beside_a_loss_that_contradicts_it():
    twice = ("A[-1] - y", "(A[-1] - y) * A[-1] * (1 - A[-1])")
    (finding,) = bp.check(module(NIELSEN, twice)).findings
    assert finding.code == "other-objective"
    assert "output-slope-twice" in finding.message
    assert bp.check(module(BACKPROP + COST + FEEDFORWARD, twice)).verdict == "fail"


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        (
            "return J, grads",
            "self.total = J + getattr(self, 'total', 0)\n        return self.total, grads",
        ),
        ("return J, grads", "return vars(self).setdefault('first', J), grads"),
    ],
)
def test_the_reproduction_of_kept_state_gives_the_number_shown(change):
    code, printed = module(CS231N, change), []
    report = bp.check(code)
    (finding,) = report.findings
    assert finding.code == "state-kept"
    exec(str(report).partition("To reproduce:")[2], {"Net": code.Net, "print": printed.append})
    assert printed[-1][0] == finding.counterexample.mismatches[0].got


def test_finding_nothing_is_an_error_of_its_own():
    with pytest.raises(NothingFoundError):
        checking.bind(module(""))
