"""Each habit in `allowances` has a witness: right code that gets a worse verdict without it.

The bound is a worst case, so many of the inputs are chosen to make the roundings add up.
"""

from functools import reduce

import numpy as np
import pytest

import backproof as bp
from numeric.rounding import Allowance, allowances, precision_of
from numeric.rounding.allowances import Habit
from proofs_check.conformance.parts import Grade
from proofs_check.single_function.grading import grade
from proofs_check.single_function.records import Batch
from proofs_check.single_function.targets import target_of

f16, f32, f64 = np.float16, np.float32, np.float64
U = 2.0**-24  # in float32, 1 + U is a tie that rounds back to 1
LINEAR = {"output": "identity", "loss": "squared"}
WITNESSES = []


def witness(habit, *, allowed="pass", otherwise="fail", marks=()):
    """Register a function that runs right code and returns the verdict on it."""

    def register(run):
        WITNESSES.append(pytest.param(habit, run, allowed, otherwise, id=run.__name__, marks=marks))
        return run

    return register


def compared(J, grads, thetas, X, Y, lam=0.0, **objective):
    dtype = np.asarray(grads[0] if J is None else J).dtype
    return bp.compare(J, grads, thetas, X, Y, lam, bp.Objective(**objective), dtype).verdict


def graded(against, x, y=0, **answers):
    """The worst grade of one function's answers. Each row of x is an input."""
    inputs = x.reshape(len(x), -1).astype(f64)
    batch = Batch(inputs, np.zeros_like(inputs) + y)
    answers = {name: np.asarray(got, f64).reshape(len(x), -1) for name, got in answers.items()}
    parts = grade(target_of(against), batch, answers, precision_of(x.dtype))
    worst = max(part.grade.max() for part in parts.values())
    return {Grade.WRONG: "fail", Grade.UNSTABLE: "warn"}.get(worst, "pass")


def one_by_one(terms, start=0):
    return reduce(np.add, terms, start)


def with_ones(X):
    return np.insert(X, 0, 1, axis=1)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def softmax(z):
    e = np.exp(z - z.max())
    return e / e.sum()


def of_logits(J, deltas, z, y, **objective):
    """The verdict on one sample, in a layer whose biases are the logits."""
    thetas = [np.column_stack([z, np.zeros_like(z)])]
    grads = None if deltas is None else [np.column_stack([deltas, np.zeros_like(z)])]
    return compared(J, grads, thetas, [[0.0]], [y], **objective)


def of_hidden_unit(hidden, z, a, slope=None):
    """The verdict on a unit that feeds a linear output, with the weight 1 and the label 0."""
    thetas = [np.array([[z, 0]]), np.array([[0.0, 1]])]
    grads = None if slope is None else [f32([[a * slope, 0]]), f32([[a, a * a]])]
    return compared(a * a / 2, grads, thetas, [[0.0]], [[0.0]], hidden=hidden, **LINEAR)


# The order of sums and factors


@witness(allowances.BIAS_FIRST)
def products_added_onto_the_bias():
    theta, X = f32([[1] + [U] * 64]), np.ones((1, 64), f32)
    z = one_by_one(theta[0, 1:] * X[0], start=theta[0, 0])
    return compared(z * z / 2, [z * with_ones(X)], [theta], X, [[0.0]], **LINEAR)


@witness(allowances.WEIGHT_FIRST)
def deltas_divided_by_m():
    m = 16  # each delta over m is 20.5 times the smallest float16
    theta, X, Y = f16([[20.5 * m * 2**-24, 0]]), np.full((m, 1), 1024, f16), np.zeros((m, 1), f16)
    z = with_ones(X) @ theta.T
    deltas = (np.maximum(z, 0) - Y) * (z > 0) / m
    return compared(None, [deltas.T @ with_ones(X)], [theta], X, Y, output="relu", loss="squared")


@witness(allowances.PENALTY_IN_THE_SUM)
def samples_added_onto_the_penalty_gradient():
    m, lam = 64, 1
    theta, X, Y = f32([[0, 1]]), np.full((m, 1), U**0.5, f32), np.zeros((m, 1), f32)
    shares = (with_ones(X) @ theta.T - Y) * with_ones(X)
    grad = one_by_one(shares, start=lam * theta * f32([0, 1])) / m
    return compared(None, [grad], [theta], X, Y, lam, **LINEAR)


@witness(allowances.PENALTY_IN_THE_SUM)
def squared_weights_added_onto_the_cost():
    lam, theta, X, Y = 1, f32([[0] + [U**0.5] * 64]), np.zeros((1, 64), f32), f32([[1]])
    cost = abs(with_ones(X) @ theta.T - Y).sum()
    J = one_by_one(lam / 2 * theta[0, 1:] ** 2, start=cost)
    return compared(J, None, [theta], X, Y, lam, output="identity", loss="absolute")


@witness(allowances.PENALTY_IN_THE_SUM)
def squared_weights_added_onto_the_cost_in_float16():
    theta, X, Y = np.array([[0] + [2.0**-5] * 64]), np.zeros((1, 64)), np.ones((1, 1))
    J = np.float16(1)
    for weight in theta[0, 1:].astype(np.float16):
        J += weight**2 / 2
    return compared(J, None, [theta], X, Y, 1, output="identity", loss="absolute")


@witness(allowances.BIASES_TAKEN_OFF)
def squared_biases_subtracted():
    lam, theta, X, Y = 1, f32([[100, 0.3]]), f32([[0]]), f32([[99]])
    cost = abs(with_ones(X) @ theta.T - Y).sum()
    J = cost + lam / 2 * ((theta**2).sum() - (theta[:, 0] ** 2).sum())
    return compared(J, None, [theta], X, Y, lam, output="identity", loss="absolute")


@witness(allowances.ROUNDED_FACTOR)
def lambda_rounded_to_float32():
    # Lambda, its product with the weight, and the sum each lose nearly u.
    lam, theta, X, Y = 1 + 2**-12 + U, f32([[0, 1 + 2**-12]]), f32([[U]]), f32([[-0.99]])
    grad = (with_ones(X) @ theta.T - Y) * with_ones(X) + f32(lam) * theta * f32([0, 1])
    return compared(None, [grad], [theta], X, Y, lam, **LINEAR)


@witness(allowances.SUBNORMAL_FACTOR)
def tiny_lambda_in_float16():
    lam, theta, X, Y = 33 * 2**-24, f16([[0, 100]]), f16([[0]]), f16([[0.125]])
    cost = ((with_ones(X) @ theta.T - Y) ** 2).sum() / 2
    J = cost + f16(lam / 2) * (theta[:, 1:] ** 2).sum()
    return compared(J, None, [theta], X, Y, lam, **LINEAR)


@witness(allowances.LABELS_APART)
def outputs_and_labels_summed_apart():
    m = 512
    theta, X, Y = f32([[6, 0]]), with_ones(np.full((m, 1), 0.7, f32)), np.ones((m, 1), f32)
    grad = (one_by_one(sigmoid(X @ theta.T) * X) - one_by_one(Y * X)) / m
    return compared(None, [grad[None]], [theta], X[:, 1:], Y)


# Other forms of one function


@witness(allowances.POWER_IN_STEPS)
def power_by_squaring():
    t = np.linspace(1.1, 1.5, 50, dtype=f32)
    return graded("t**32", t, value=reduce(lambda x, _: x * x, range(5), t))


@witness(allowances.POWER_IN_STEPS)
def power_by_logarithm():
    t = np.geomspace(1e3, 1e12, 2000, dtype=f32)
    return graded("t**2.5", t, value=np.exp(2.5 * np.log(t)))


@witness(allowances.CANCELLING_FORM)
def tanh_from_the_sigmoid():
    z = f32(0.001)
    return of_hidden_unit("tanh", z, 2 * sigmoid(2 * z) - 1)


@witness(allowances.EXP_IN_BASE_2)
def exp_by_exp2():
    t = np.linspace(44.37, 44.5, 2000, dtype=f32)  # t * log2(e) is just above 64, so it rounds most
    return graded("exp(t)", t, value=np.exp2(t * f32(np.log2(np.e))))


@witness(allowances.LOG_BY_LOG1P, otherwise="warn", marks=pytest.mark.slow)
def log1p_of_xla():
    """Without the allowance, an error this small is taken for a known approximation."""
    jax = pytest.importorskip("jax")
    z, y = np.array([0.3466]), np.array([1.0])
    with jax.enable_x64():
        J = -np.asarray(jax.numpy.log1p(-abs(y - sigmoid(z)))).sum()
    return of_logits(J, None, z, y)


@witness(allowances.SLOPE_FROM_OUTPUT)
def softsign_slope_from_its_output():
    z = f32(300)
    a = z / (1 + abs(z))
    return of_hidden_unit("softsign", z, a, slope=(1 - abs(a)) ** 2)


@witness(allowances.LOSS_FROM_OUTPUT)
def logarithm_of_one_minus_the_output():
    z = f32([8])
    return of_logits(-np.log(1 - sigmoid(z)).sum(), None, z, [0.0])


@witness(allowances.LOGIT_CANCELS)
def logsumexp_minus_the_logit():
    z = np.linspace([70, 65], [70, 70], 50, dtype=f32)
    return graded("softmax-cross-entropy", z, [1, 0], value=np.logaddexp(*z.T) - z[:, 0])


@witness(allowances.LOGIT_CANCELS)
def softmax_from_logsumexp():
    z, y = np.linspace([600, 595], [600, 600], 50), np.array([1, 0])
    return graded("softmax-cross-entropy", z, y, slope=np.exp(z - np.logaddexp(*z.T)[:, None]) - y)


# Extremes


@witness(allowances.SOFTPLUS_OVERFLOWS, allowed="warn")
def softplus_that_overflows():
    thetas = [f32([[100, 0]]), f32([[0, 0.01]])]
    h = sigmoid(thetas[1][0, 1] * np.log(1 + np.exp(thetas[0][0, 0])))
    J = (h - 10) ** 2 / 2
    return compared(J, None, thetas, [[0.0]], [[10.0]], hidden="softplus", loss="squared")


@witness(allowances.UNIT_CLIPPED, allowed="warn")
def hidden_logit_clipped():
    z = f32(20)
    return of_hidden_unit("sigmoid", z, sigmoid(np.clip(z, -10, 10)))


@witness(allowances.OUTPUT_LOST, allowed="warn")
def chain_rule_through_a_rounded_output():
    z, y = f32([15.6, 15, 0]), f32([0, 0, 0])  # 1 - h rounds down in one, and up in the next
    h = sigmoid(z)
    slope = np.exp(-z) * h * h
    return of_logits(None, (-y / h + (1 - y) / (1 - h)) * slope, z, y)


@witness(allowances.SOFTMAX_CLIPPED, allowed="warn")
def softmax_clipped_and_rescaled():
    z, y = f32([0, 0, -20]), f32([0, 0, 1])
    h = np.clip(softmax(z), 1e-4, 1)
    J = ((h / h.sum() - y) ** 2).sum() / 2
    return of_logits(J, None, z, y, output="softmax", loss="squared")


@witness(allowances.SOFTMAX_UNSHIFTED, allowed="warn")
def softmax_whose_sum_overflows():
    W, X, Y = f32([[88.5, 1], [88.25, 0]]), np.eye(2, dtype=f32), np.eye(2, dtype=f32)
    e = np.exp(X @ W.T)  # the second sample is ordinary, so that there is something to judge
    grad = (e / e.sum(axis=1, keepdims=True) - Y).T @ X / 2
    return compared(None, [grad], [W], X, Y, output="softmax", bias=False)


# One function on its own


@witness(allowances.PIECE_BY_FORMULA)
def hardswish_by_relu6():
    t = np.linspace(10, 100, 50, dtype=f32)
    return graded("hardswish", t, value=t * np.clip(t + 3, 0, 6) / 6)


@witness(allowances.TERM_OF_ORDER_ONE)
def hardtanh_by_two_relus():
    t = f32([0.001, 0.3])
    return graded("hardtanh", t, value=np.maximum(t + 1, 0) - np.maximum(t - 1, 0) - 1)


@witness(allowances.SLOPE_FROM_SOFTPLUS, otherwise="warn")
def sigmoid_from_softplus():
    t = np.linspace(32, 34, 50)  # saturated, but nearer 0 the sigmoid's own error covers it
    return graded("softplus", t, slope=np.exp(t - np.logaddexp(0, t)))


@witness(allowances.JOINT_ROUNDED)
def hardtanh_slope_after_a_shift():
    t = f32([1 - U])
    return graded("hardtanh", t, slope=(t + 1 > 0) & (t + 1 < 2))


@witness(allowances.ARGUMENT_SQUARED, allowed="warn")
def relu_by_a_square_root():
    t = f32([1e30])
    return graded("relu", t, value=(t + np.sqrt(t * t)) / 2)


@witness(allowances.ARGUMENT_CLIPPED, allowed="warn")
def softplus_of_a_clipped_argument():
    t = f32([60])
    return graded("softplus", t, value=np.log1p(np.exp(np.clip(t, -50, 50))))


@pytest.mark.parametrize(("habit", "run", "allowed", "otherwise"), WITNESSES)
def test_right_code_needs_the_allowance(habit, run, allowed, otherwise, monkeypatch):
    with np.errstate(over="ignore"):
        with_it = run()
        monkeypatch.setattr(habit, "level", max(Allowance) + 1)
        assert (with_it, run()) == (allowed, otherwise)


def test_h_minus_y_needs_no_allowance_for_labels_that_do_not_sum_to_1():
    """The graph sums the K labels, and the bound for that sum covers their rounding."""
    K = 256
    z = f32([0] + [np.log(0.99 * U)] * (K - 1))  # the sum of exponentials loses all but the first
    y = f32([0, 1 - K * U] + [0] * (K - 2))  # short of 1, which errs in the same direction
    assert of_logits(None, np.exp(z) / one_by_one(np.exp(z)) - y, z, y, output="softmax") == "pass"


def test_a_constant_of_a_formula_may_be_subnormal():
    z, weight = f16(1000), f16(1000)
    J = (weight * (z * f16(1e-6))) ** 2 / 2
    thetas = [f16([[z, 0]]), f16([[0, weight]])]
    assert compared(J, None, thetas, [[0.0]], [[0.0]], hidden="1e-6*t", **LINEAR) == "pass"


def test_every_habit_has_a_witness():
    habits = {name: x for name, x in vars(allowances).items() if isinstance(x, Habit)}
    witnessed = [entry.values[0] for entry in WITNESSES]
    assert [name for name, habit in habits.items() if habit not in witnessed] == []
