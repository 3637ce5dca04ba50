"""The allowances of the elementary functions cover the libraries that are installed."""

import pytest

from benchmarks.elementary import FUNCTIONS, LIBRARIES, measure, precisions
from numeric.rounding import FLOAT32, FLOAT64, libraries

COUNT = 100


@pytest.mark.parametrize(
    "library", ["NumPy", *(pytest.param(n, marks=pytest.mark.slow) for n in ("PyTorch", "XLA"))]
)
def test_no_function_exceeds_its_allowance(library):
    pytest.importorskip(LIBRARIES[library])
    worst = {
        (name, precision.name): measure(library, name, precision, COUNT).over_bound
        for name in FUNCTIONS
        for precision in precisions(library)
    }
    assert {key: ratio for key, ratio in worst.items() if not ratio <= 1} == {}


@pytest.mark.parametrize(("name", "precision"), [("log1p", FLOAT64), ("sinh", FLOAT32)])
def test_the_weakest_functions_of_xla_are_covered(name, precision):
    pytest.importorskip("jax")
    assert measure("XLA", name, precision, 10 * COUNT).over_bound <= 1


def test_the_measurement_notices_an_allowance_that_is_too_small(monkeypatch):
    monkeypatch.setattr(libraries, "OWN_ERROR", 0.5)
    assert measure("NumPy", "exp", FLOAT64, COUNT).over_bound > 1
