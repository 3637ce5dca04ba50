import math

import mpmath
import numpy as np
import pytest
from flint import ctx

from numeric.case import as_case
from numeric.enclosure.intervals import Interval
from numeric.objective import Objective
from tests.support.enclosures import enclose


def enclosed(thetas, X, Y, lam=0.0, **fields):
    objective = Objective(**fields)
    return enclose(as_case(thetas, X, Y, lam, objective), objective)


def is_tight(interval):
    size = np.maximum(np.abs(interval.low), np.abs(interval.high))
    return np.all(interval.high - interval.low <= 2 * np.spacing(size))


@pytest.mark.parametrize(
    ("lam", "loss", "entries"),
    [
        (0, 7.406969856065751, [0.766138, -0.027540, 0.322331]),
        (4, 19.473636522732416, [0.766138, 0.372460, 2.722331]),
    ],
)
def test_the_course_values(lam, loss, entries):
    weights = np.arange(1, 19) / 10
    thetas = [weights[:6].reshape(2, 3, order="F"), weights[6:].reshape(4, 3, order="F")]
    result = enclosed(thetas, np.cos([[1, 2], [3, 4], [5, 6]]), np.eye(4)[[3, 1, 2]], lam)
    first, last = (grad.low for grad in result.grads)
    assert result.loss.distance(loss) <= 1e-14 * loss
    assert [first[0, 0], first[0, 1], last[3, 2]] == pytest.approx(entries, abs=5e-7)
    assert all(map(is_tight, [result.loss, *result.grads]))


def test_softmax_and_every_field_against_mpmath():
    rng = np.random.default_rng(0)
    thetas = [rng.normal(size=shape) for shape in [(3, 3), (2, 4), (3, 3)]]
    X, Y = rng.normal(size=(2, 2)), rng.normal(size=(2, 3))
    fields = {"reduction": "mean-all", "penalty": "lam/m**2", "penalize_bias": True}
    result = enclosed(thetas, X, Y, 0.5, hidden="tanh", output="softmax", loss="squared", **fields)

    def loss(step, layer=0, entry=(0, 0)):
        moved = [mpmath.mpf(1) * theta.astype(object) for theta in thetas]
        moved[layer][entry] += step
        total = 0
        for a, label in zip(X, Y, strict=True):
            for theta in moved:
                z = theta[:, 0] + theta[:, 1:] @ a
                a = np.array([mpmath.tanh(logit) for logit in z])
            terms = np.array([mpmath.exp(logit) for logit in z])
            total += sum((terms / sum(terms) - label) ** 2) / 2
        return total / 6 + sum((theta**2).sum() for theta in moved) / 8

    with mpmath.workprec(200):
        assert result.loss.low <= loss(0) <= result.loss.high
        for layer, grad in enumerate(result.grads):
            assert is_tight(grad)
            for entry in np.ndindex(grad.low.shape):
                right = mpmath.diff(lambda step, at=(layer, entry): loss(step, *at), 0)
                assert grad.low[entry] <= right <= grad.high[entry]


@pytest.mark.parametrize("logit", [800.0, -800.0, 20000.0])
def test_a_confidently_wrong_unit_costs_its_logit(logit):
    result = enclosed([[[0, logit]]], [[1]], [[logit < 0]])
    assert result.loss.distance(abs(logit)) == 0 and is_tight(result.loss)
    assert not result.grads[0].distance(np.sign(logit)).any() and is_tight(result.grads[0])


def test_a_tiny_tail_keeps_its_relative_accuracy():
    result = enclosed([[[0, 400]]], [[1]], [[1]])
    assert is_tight(result.loss)
    assert result.loss.low == pytest.approx(math.exp(-400), rel=1e-15, abs=0)


def test_a_kink_spans_both_slopes_and_no_more():
    fields = {"hidden": "relu", "output": "identity", "loss": "squared"}
    result = enclosed([[[-2, 1]], [[1, 3]]], [[2]], [[0]], **fields)
    assert result.loss == Interval(0.5, 0.5)
    assert result.grads[0].low[0] == pytest.approx([0, 0], abs=1e-6)
    assert result.grads[0].high[0] == pytest.approx([3, 6], abs=1e-6)
    assert not result.grads[0].distance([[0, 6]]).any()


def test_an_undefined_objective_encloses_nothing():
    result = enclosed([[[0, -1]]], [[1]], [[1]], output="identity", loss="-y*log(h)")
    assert result.loss == Interval(-math.inf, math.inf)
    assert (result.grads[0].low == -math.inf).all() and (result.grads[0].high == math.inf).all()


def test_the_precision_is_restored():
    before = ctx.prec
    enclosed([[[0, 800]]], [[1]], [[0]])
    assert ctx.prec == before
