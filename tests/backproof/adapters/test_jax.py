import pytest

import backproof as bp
from backproof.adapters.frameworks import bind_framework
from tests.support.framework_networks import DTYPES, network, spot_check

pytestmark = pytest.mark.slow

jax = pytest.importorskip("jax")
RELU = bp.Objective(hidden="relu")
RIGHT = network(jax.nn.log_sigmoid, jax.nn.sigmoid)


def with_one_hidden_layer(f):
    """Spares a test the compiling of other depths."""

    def limited(thetas, X, Y, lam):
        first, second = thetas
        return f([first, second], X, Y, lam)

    return limited


def test_a_fault_of_one_shape_is_found_and_x64_stays_off():
    def squeezed(thetas, X, Y, lam):  # with one output, the labels broadcast
        return RIGHT(thetas, X, Y.squeeze(), lam)

    report = bp.check(squeezed)
    assert (report.verdict, report.dtype) == ("fail", "float64"), report
    assert report.findings[0].counterexample.sizes[-1] == 1
    assert jax.numpy.zeros(1).dtype == "float32"


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_right_network_never_fails(dtype):
    report = bp.check(network(jax.nn.log_sigmoid, jax.nn.relu), RELU, dtype=dtype)
    assert report.verdict in ("pass", "warn"), report
    assert report.dtype == dtype


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_bias_penalty_is_caught(dtype):
    f = network(jax.nn.log_sigmoid, jax.nn.relu, first_penalised=0)
    assert bp.check(f, RELU, dtype=dtype).verdict == "fail"


@pytest.mark.parametrize(("slope", "right"), [(lambda a: a * (1 - a), True), (lambda a: a, False)])
def test_a_custom_vjp_is_what_is_checked(slope, right):
    unit = jax.custom_vjp(lambda z: jax.nn.sigmoid(z))
    unit.defvjp(lambda z: (jax.nn.sigmoid(z),) * 2, lambda a, upstream: (upstream * slope(a),))
    assert (
        spot_check(with_one_hidden_layer(network(jax.nn.log_sigmoid, unit))) == {"pass"}
    ) == right


def branches_on_lam(thetas, X, Y, lam):
    return RIGHT(thetas, X, Y, lam if lam > 0 else 0.0)


def returns_a_float(*arguments):
    J, grads = jax.value_and_grad(RIGHT)(*arguments)
    return float(J), grads


@pytest.mark.parametrize(
    "f", [jax.jit(jax.value_and_grad(RIGHT)), branches_on_lam, returns_a_float]
)
def test_pairs_and_code_that_cannot_be_traced(f):
    assert spot_check(with_one_hidden_layer(f)) == {"pass"}


def test_the_reproduction_runs(capsys):
    names = {"loss": RIGHT, "thetas": [[[0.0, 0.0]]], "X": [[1.0]], "Y": [[1.0]], "lam": 0.0}
    exec(bind_framework(RIGHT).call, names)
    printed = capsys.readouterr().out
    assert "0.6931" in printed
    assert "-0.5" in printed
