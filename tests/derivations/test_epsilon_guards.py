"""Each guard is the formula that its words describe, as people write it."""

from itertools import product

import mpmath as mp
import pytest

from derivations import symbols
from derivations.epsilon_guards import eps, gradient_guards, loss_guards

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


def value(guard, h):
    return float(guard.expr.subs({symbols.h: h, symbols.y: LABEL, eps: EPS}))


def assert_described(table, formulas):
    for guard, h in product(table, OUTPUTS):
        words = max((w for w in formulas if guard.description.endswith(w)), key=len)
        assert value(guard, h) == pytest.approx(float(formulas[words](h)))


@pytest.mark.parametrize(("softmax", "count"), [(False, 5), (True, 3)])
def test_the_guarded_costs(softmax, count):
    table = loss_guards(softmax)
    assert [guard.replaces for guard in set(table)] == ["cost"] * count
    assert_described(table, costs(0 if softmax else 1 - LABEL))


@pytest.mark.parametrize(("softmax", "count"), [(False, 7), (True, 4)])
def test_the_guarded_slopes(softmax, count):
    *table, residual = gradient_guards(softmax)
    assert [guard.replaces for guard in set(table)] == ["slope"] * count
    assert_described(table, slopes(0 if softmax else 1 - LABEL))
    assert residual.replaces == "delta"
    assert [value(residual, h) for h in OUTPUTS] == [clip(h) - LABEL for h in OUTPUTS]
