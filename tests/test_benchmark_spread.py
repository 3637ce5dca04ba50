"""The interval that decides a speed target. Nothing is timed here."""

import importlib
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def Ratio(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("kernels").Ratio


@pytest.mark.parametrize(("pairs", "ranks"), [(6, (1, 6)), (10, (2, 9)), (21, (6, 16))])
def test_the_interval_has_the_ranks_of_the_sign_tests_table(Ratio, pairs, ranks):
    drift = np.random.default_rng(0).uniform(1, 2, pairs)  # which a pair shares
    ratio = Ratio.of(np.arange(pairs, 0, -1) * drift, drift)
    assert (ratio.low, ratio.high) == pytest.approx(ranks)


def test_a_target_inside_the_interval_is_undecided(Ratio):
    assert list(map(Ratio(2, 1.5, 2.5).verdict, (1.5, 2.2, 2.6))) == ["met", "undecided", "missed"]
