"""Values of the compiled loss and gradient, and what they accept."""

import itertools
import tracemalloc

import mpmath as mp
import numpy as np
import pytest
from scipy.special import erf

from derivations.errors import InputError
from numeric.kernels import Kernels, apply_activation, joining, loss_and_grad, plan
from numeric.objective import Objective
from tests.support.plain_network import assert_follows, random_problem, sigmoid, softmax

KNOWN = {
    0: (
        7.406969856065751,
        "0.766138 0.979897 -0.027540 -0.035844 -0.024929 -0.053862 0.883417 0.568762 0.584668 "
        "0.598139 0.459314 0.344618 0.256313 0.311885 0.478337 0.368920 0.259771 0.322331",
    ),
    4: (
        19.473636522732416,
        "0.766138 0.979897 0.372460 0.497489 0.641738 0.746138 0.883417 0.568762 0.584668 "
        "0.598139 1.925980 1.944618 1.989647 2.178552 2.478337 2.502254 2.526437 2.722331",
    ),
}
SOFTMAX = Objective(hidden="tanh", output="softmax")


def assert_same(result, expected):
    assert result[0] == expected[0]
    for got, right in zip(result[1], expected[1], strict=True):
        np.testing.assert_array_equal(got, right, strict=True)


@pytest.fixture(scope="module", params=[256, 512])
def kernels(request):
    """With each width of vector. LLVM splits those that this processor lacks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(joining, "vector_bits", lambda: request.param)
        modules = {bits: joining.network_module.__wrapped__(bits) for bits in (32, 64)}
        assert request.param // 64 == modules[64].LANES
        patch.setattr(plan, "network_module", lambda bits, folder: modules[bits])
        yield Kernels()


@pytest.mark.parametrize("lam", KNOWN)
def test_known_values(lam):
    numbers = np.arange(1, 19) / 10
    thetas = [numbers[:6].reshape(2, 3, order="F"), numbers[6:].reshape(4, 3, order="F")]
    J, grads = loss_and_grad(thetas, np.cos([[1, 2], [3, 4], [5, 6]]), np.eye(4)[[3, 1, 2]], lam)
    assert abs(J / KNOWN[lam][0] - 1) <= 1e-14
    flat = np.concatenate([grad.ravel(order="F") for grad in grads])
    np.testing.assert_allclose(flat, np.array(KNOWN[lam][1].split(), float), rtol=0, atol=5e-7)


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-12), (np.float32, 1e-5)])
@pytest.mark.parametrize(
    ("widths", "m"),
    [
        *(((k, 14 - k, k), 3 * k - 2) for k in range(1, 14)),  # every edge of every tile
        ((1, 1), 1),
        ((3,) * 12, 17),
        ((33, 17, 5), 2999),  # several parts, of several blocks
        ((530, 100, 297, 3), 300),  # several bands and slices
        ((700, 1), 2),
        *(((160, 7, 3), m) for m in (1, 13, 16, 1301)),  # inputs read in place
        ((400, 2), 130),
    ],
)
def test_any_shape(kernels, widths, m, dtype, rtol):
    thetas, X, Y = random_problem(widths, m)
    weights = [theta.astype(dtype) for theta in thetas]
    result = kernels.loss_and_grad(weights, X.astype(dtype), Y, 0.7)
    assert type(result[0]) is float
    assert {grad.dtype for grad in result[1]} == {np.dtype(dtype)}
    assert_follows(result, thetas, X, Y, 0.7, rtol=rtol)


@pytest.mark.slow
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("hidden", ["sigmoid", "relu"])
def test_inputs_read_in_place_are_still_checked(hidden, bad):
    thetas, X, Y = random_problem((144, 3, 2), 21)
    thetas[0][:, -1] = 1  # every unit saturates or dies, and its delta is 0
    X[20, -1] = bad
    with pytest.raises(InputError, match=r"X\[20, 143\]"):
        loss_and_grad(thetas, X, Y, 0, Objective(hidden))


def test_softmax():
    problem = random_problem((5, 7, 4), 301)
    assert_follows(
        loss_and_grad(*problem, 2, SOFTMAX),
        *problem,
        2,
        hidden=np.tanh,
        output=softmax,
        cost=lambda h, y: -y * np.log(h),
    )


@pytest.mark.slow
def test_a_users_expressions():
    problem = random_problem((3, 4, 2), 9)
    objective = Objective(hidden="t/sqrt(1 + t**2) + sin(t)", loss="log(cosh(h - y))")
    assert_follows(
        loss_and_grad(*problem, 0.5, objective),
        *problem,
        0.5,
        hidden=lambda t: t / np.sqrt(1 + t**2) + np.sin(t),
        cost=lambda h, y: np.log(np.cosh(h - y)),
    )


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("objective", "labels", "J", "deltas"),
    [
        (None, [0, 1], 1600, [1, -1]),
        (None, [1, 0], 0, [0, 0]),
        (SOFTMAX, [0, 1], 1600, [1, -1]),
        (SOFTMAX, [1, 0], 0, [0, 0]),
        (Objective(loss="squared"), [0, 1], 1, [0, 0]),
    ],
)
def test_logits_of_800(objective, labels, J, deltas, dtype):
    theta, X = np.array([[0, 800], [0, -800]], dtype), np.ones((1, 1), dtype)
    expected = J, [np.array([deltas, deltas], dtype).T]
    assert_same(loss_and_grad([theta], X, [labels], 0, objective), expected)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_log_cosh_is_accurate_from_0_to_the_largest_number(dtype):
    sizes = [0, 1e-15, 1e-8, 1e-3, 0.5, 1, 1.001, 3, 20, 90, 711, 1e5, np.finfo(dtype).max]
    t = np.array([*sizes, *np.negative(sizes)], dtype)
    with mp.workdps(60):
        right = [(float(mp.log(mp.cosh(x))), float(mp.tanh(x))) for x in t.tolist()]
    rtol = 6 * np.finfo(dtype).eps
    np.testing.assert_allclose(apply_activation("log(cosh(t))", t), np.transpose(right), rtol)
    objective = Objective(output="identity", loss="log(cosh(h - y))")
    for label, (cost, slope) in zip(t, right, strict=True):
        J, (grad,) = loss_and_grad(
            [np.zeros((1, 2), dtype)], np.ones((1, 1), dtype), [[label]], 0, objective
        )
        np.testing.assert_allclose([J, -grad[0, 0]], [cost, slope], rtol)


@pytest.mark.slow
@pytest.mark.parametrize("m", [5, 2999])
def test_an_activation_for_each_layer(m):
    problem = random_problem((3, 17, 5, 4, 2), m)
    turns = itertools.cycle([np.tanh, sigmoid, np.sin])
    result = loss_and_grad(*problem, 0.5, Objective(hidden=("tanh", "sigmoid", "sin")))
    assert_follows(result, *problem, 0.5, hidden=lambda z: next(turns)(z))
    with pytest.raises(InputError):
        loss_and_grad(*problem, 0.5, Objective(hidden=("tanh", "sigmoid")))


@pytest.mark.parametrize(("widths", "m"), [((3, 2), 1), ((33, 17, 5), 2999), ((144, 7, 3), 13)])
def test_no_biases(widths, m):
    thetas, X, Y = random_problem(widths, m)
    weights = [theta[:, 1:] for theta in thetas]
    objective = Objective(bias=False)
    J, grads = loss_and_grad(weights, X, Y, 0.7, objective)
    padded = [np.insert(W, 0, 0, axis=1) for W in weights]
    with_biases = loss_and_grad(padded, X, Y, 0.7)
    assert_follows(with_biases, padded, X, Y, 0.7)
    assert pytest.approx(with_biases[0], rel=1e-14) == J
    for got, right in zip(grads, with_biases[1], strict=True):
        np.testing.assert_allclose(got, right[:, 1:], rtol=0, atol=1e-14, strict=True)


def test_no_biases_in_lists_and_a_column_too_many():
    thetas, X, Y = random_problem((3, 4, 2), 5)
    weights, objective = [theta[:, 1:] for theta in thetas], Objective(bias=False)
    listed = loss_and_grad([W.tolist() for W in weights], X, Y, 0.7, objective)
    assert_same(listed, loss_and_grad(weights, X, Y, 0.7, objective))
    with pytest.raises(InputError, match=r"thetas\[0\] has shape"):
        loss_and_grad(thetas, X, Y, 0.7, objective)


def test_tails_keep_their_relative_accuracy():
    J, (grad,) = loss_and_grad([[[0, 400]]], [[1]], [[1]])
    np.testing.assert_allclose([J, *-grad[0]], np.exp(-400), rtol=1e-15)


@pytest.mark.slow
def test_apply_activation():
    t = np.array([[-400, 0.5], [20, 800]]).T
    values, slopes = apply_activation("tanh", t)
    np.testing.assert_allclose(values, np.tanh(t), rtol=1e-15)
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(slopes, np.cosh(t) ** -2, rtol=2e-15)
    assert np.isnan(apply_activation("relu", np.float32("nan"))).all()


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        read_only,
        lambda array: array.astype(np.int8),
        lambda array: array.astype(">f8"),
        lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    ],
)
def test_any_kind_of_array(convert):
    thetas, X, Y = random_problem((3, 4, 2), 5)
    thetas, X = [np.round(3 * theta) for theta in thetas], np.round(3 * X)
    result = loss_and_grad(tuple(map(convert, thetas)), convert(X), convert(Y), np.int64(2))
    assert_same(result, loss_and_grad(thetas, X, Y, 2.0))


def test_inputs_and_earlier_results_are_left_alone():
    thetas, X, Y = random_problem((3, 4, 2), 5)
    first = loss_and_grad(thetas, X, Y, 1)
    loss_and_grad(thetas, -X, Y, 1)
    assert_same(first, loss_and_grad(*random_problem((3, 4, 2), 5), 1))
    assert_same(first, loss_and_grad(thetas, X, Y, 1))


def test_working_memory_does_not_grow_with_the_samples(monkeypatch):
    monkeypatch.setenv("BACKPROOF_THREADS", "1")
    peaks = []
    for m in (8192, 81920):
        problem = random_problem((8, 16, 2), m)
        loss_and_grad(*problem)
        tracemalloc.start()
        loss_and_grad(*problem)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


@pytest.mark.slow
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("index", "name"), [(0, "thetas"), (1, "thetas"), (2, "X"), (3, "Y")])
@pytest.mark.parametrize("objective", [None, Objective(hidden="relu", loss="squared")])
def test_one_entry_that_is_not_finite(objective, index, name, value):
    thetas, X, Y = random_problem((33, 17, 5), 2999)
    [*thetas, X, Y][index][-1, -1] = value
    with pytest.raises(InputError, match=name):
        loss_and_grad(thetas, X, Y, 0, objective)


THETAS, X, Y = random_problem((3, 4, 2), 5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"thetas": THETAS[::-1]}, "thetas"),
        ({"thetas": []}, "thetas"),
        ({"thetas": None}, "thetas"),
        ({"X": X[:, :2]}, "X"),
        ({"X": X + 1j}, "X"),
        ({"X": [[1, 2, 3], [4]]}, "X"),
        ({"Y": Y[:4]}, "Y"),
        ({"Y": Y[:, :1]}, "Y"),
        ({"Y": 2 * Y}, "Y"),
        ({"Y": Y - 1}, "Y"),
        ({"Y": 0 * Y, "objective": SOFTMAX}, "sum to 1"),
        ({"X": X[:0], "Y": Y[:0]}, "sample"),
        ({"lam": -1.0}, "lam"),
        ({"lam": float("nan")}, "lam"),
        ({"lam": "1"}, "lam"),
        ({"objective": "relu"}, "Objective"),
        ({"thetas": [1e200 * theta for theta in THETAS]}, "not finite in float64"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message):
        loss_and_grad(**{"thetas": THETAS, "X": X, "Y": Y, "lam": 1.0, **change})


def test_a_network_of_biases_alone():
    assert_same(loss_and_grad([[[0]]], np.empty((1, 0)), [[1]]), (np.log(2), [np.array([[-0.5]])]))


def test_huge_weights_are_fine_without_a_penalty():
    assert loss_and_grad([[[0, 1e200]]], [[1e-200]], [[0]])[0] == pytest.approx(np.log(1 + np.e))


@pytest.mark.parametrize(("activation", "message"), [("sigmod", "sigmoid"), ("t +", r"t \+")])
def test_bad_activation(activation, message):
    with pytest.raises(InputError, match=message):
        apply_activation(activation, [0.0])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_function_that_a_formula_may_call(dtype):
    t = np.linspace(0.25, 2, 40, dtype=dtype)
    text = "erf(t) + atan(t) + sinh(t) + cos(t) + t**1.7 + abs(t - 3) + log(t) + max(t, 1)"
    values, _ = apply_activation(text, t)
    t = t.astype(np.float64)
    expected = erf(t) + np.arctan(t) + np.sinh(t) + np.cos(t) + t**1.7 + 3 - t + np.log(t)
    np.testing.assert_allclose(values, expected + np.maximum(t, 1), rtol=8 * np.finfo(dtype).eps)
