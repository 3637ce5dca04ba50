import numpy as np
import pytest

from derivations.errors import InputError
from numeric.case import as_case
from numeric.objective import Objective

GOOD = {"thetas": [[[1, 2, 3]], [[4, 5], [6, 7]]], "X": [[1, 2]], "Y": [[0, 1]], "lam": 1}


def test_lists_integers_and_odd_layouts_become_float64():
    X = np.arange(4)[None, ::2]
    X.flags.writeable = False
    case = as_case(**GOOD | {"X": X, "Y": [[False, True]]}, objective=Objective())
    assert (case.sizes, case.m, case.X.tolist()) == ((2, 1, 2), 1, [[0, 2]])
    assert {a.dtype.name for a in (*case.thetas, case.X, case.Y)} == {"float64"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"thetas": []}, "one or more"),
        ({"thetas": [[[1, 2]]]}, "needs 3 columns"),
        ({"thetas": [[[1, 2, 3]], [[1, 2, 3]]]}, r"thetas\[0\] has 1 rows"),
        ({"thetas": [[[1, np.inf, 3]]]}, r"thetas\[0\]\[0, 1\] is inf"),
        ({"X": [[1, np.nan]]}, r"X\[0, 1\] is nan"),
        ({"X": []}, "no samples"),
        ({"X": [1, 2]}, "must be a matrix"),
        ({"X": [[1, 2], [3]]}, "equal length"),
        ({"X": [[1j, 2]]}, "real numbers"),
        ({"Y": [[0, 1], [1, 0]]}, "one row per sample"),
        ({"Y": [[1]]}, "one column per output"),
        ({"Y": [[-1, 1]]}, "labels from 0"),
        ({"lam": -1}, "0 or more"),
        ({"lam": np.nan}, "finite"),
        ({"Y": [[1, 1]], "objective": Objective(output="softmax")}, "sums to 2"),
        ({"objective": "relu"}, "backproof.Objective"),
    ],
)
def test_bad_input_is_named(change, reason):
    with pytest.raises(InputError, match=reason):
        as_case(**GOOD | {"objective": Objective()} | change)
