"""Each guard is the formula that its words describe, as people write it."""

from itertools import product

import mpmath as mp
import pytest

from numeric.generated import guards
from tests.support.formula_text import run_formulas

EPS, LABEL = 0.125, 0.25
OUTPUTS = (0.0625, 0.625, 0.9375)  # below, between and above the clips


def clip(h):
    return max(EPS, min(1 - EPS, h))


def costs(rest):
    """By a guard's last words. `rest` weighs the term that a softmax does not have."""

    def cross_entropy(own, other):
        return lambda h: -LABEL * mp.log(own(h)) - rest * mp.log(other(1 - h))

    def plus(x):
        return x + EPS

    def floor(x):
        return max(x, EPS)

    return {
        "inside the logarithm": cross_entropy(plus, plus),
        "inside log(h)": cross_entropy(plus, mp.mpf),
        "inside log(1 - h)": cross_entropy(mp.mpf, plus),
        "short of 0 and 1": cross_entropy(clip, clip),
        "kept above {eps}": cross_entropy(floor, floor),
    }


def slopes(rest):
    return {words: lambda h, f=f: mp.diff(f, h) for words, f in costs(rest).items()} | {
        "divisor is clipped at {eps}": lambda h: rest / (1 - clip(h)) - LABEL / clip(h),
        "h(1 - h)": lambda h: (h - LABEL) / (h * (1 - h) + EPS),
    }


def described(table, formulas):
    """Each guard's functions, the formula that it should follow, and an output to try."""
    for guard, h in product(table, OUTPUTS):
        words = max((w for w in formulas if guard.description.endswith(w)), key=len)
        yield run_formulas(guard.source, eps=EPS), pytest.approx(float(formulas[words](h))), h


def logit(h):
    return mp.log(h / (1 - h))


@pytest.mark.parametrize(("softmax", "count"), [(False, 5), (True, 3)])
def test_the_guarded_costs(softmax, count):
    table = guards.LOSS_GUARDS[softmax]
    assert len(set(table)) == count
    for f, cost, h in described(table, costs(0 if softmax else 1 - LABEL)):
        assert (f.cost(9, h, 9, LABEL) if softmax else f.cost(logit(h), LABEL)) == cost


@pytest.mark.parametrize(("softmax", "count"), [(False, 7), (True, 4)])
def test_the_guarded_deltas(softmax, count):
    *table, residual = guards.GRADIENT_GUARDS[softmax]
    assert len(set(table)) == count
    for f, slope, h in described(table, slopes(0 if softmax else 1 - LABEL)):
        if softmax:
            assert -f.pull(9, h, 9, LABEL) / h == slope == f.delta(9, h, 9, 3, LABEL) / h - 3
        else:
            assert f.delta(logit(h), LABEL) / (h * (1 - h)) == slope
    for h in OUTPUTS:
        arguments = (9, h, 9, 3) if softmax else (logit(h),)
        delta = run_formulas(residual.source, eps=EPS).delta(*arguments, LABEL)
        assert delta == pytest.approx(clip(h) - LABEL)


def test_the_guards_of_a_loss_that_is_handed_probabilities():
    assert [len(set(guards.OUTPUT_GUARDS[slope])) for slope in (False, True)] == [2, 4]
    for f, cost, h in described(guards.OUTPUT_GUARDS[False], costs(1 - LABEL)):
        assert f.distance(h, LABEL) == cost
    for f, slope, h in described(guards.OUTPUT_GUARDS[True], slopes(1 - LABEL)):
        assert f.distance_slope(h, LABEL) == slope
