import numpy as np
import pytest

from backproof.file_readers.labels import encode
from backproof.file_readers.models import Model
from derivations.errors import InputError


def model(outputs, **fields):
    return Model([np.ones((outputs, 2))], "identity", **fields)


@pytest.mark.parametrize(
    ("y", "numbers", "names"),
    [
        ([10, 9, 2], [2, 1, 0], ("2", "9", "10")),
        (["10", "9.0", " +9", "1e1"], [1, 0, 0, 1], ("9", "10")),
        ([[1.0], [-1.0]], [1, 0], ("-1", "1")),
        ([True, False], [1, 0], ("0", "1")),
        (np.float32([0.1, -0.0]), [1, 0], ("0", "0.1")),
        ([b">50K", b"<=50K"], [1, 0], ("<=50K", ">50K")),
        (np.array(["caf\u00e9", "cafe\u0301", 3], object), [1, 1, 0], ("3", "caf\u00e9")),
        ([[0, 0, 1], [1, 0, 0]], [1, 0], ("0", "2")),
        ([2**62, 2**62 + 1], [0, 1], (str(2**62), str(2**62 + 1))),
    ],
)
def test_spellings_of_one_label_are_one_class(y, numbers, names):
    found, classes = encode(y)
    assert (found.tolist(), classes) == (numbers, names)


def test_a_later_file_may_lack_a_class():
    _, names = encode([1, 2, 3])
    assert encode(["3.0", "1"], classes=names)[0].tolist() == [2, 0]
    numbers, names = encode([5, 1, 7], "7, 5.0")
    assert (numbers.tolist(), names) == ([1, 0, 1], ("rest", "5,7"))
    assert encode([7.0, 4.0], [5, 7], names)[0].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((None,), "no labels.*--label"),
        (([1, np.nan],), "point 2 is missing"),
        ((["a", None],), "point 2 is missing"),
        ((["cat", "Cat"],), "another spelling"),
        (([[1, 1], [0, 1]],), "not one-hot"),
        ((np.arange(20_000) / 7,), "limit"),
        (([1, 2, 4], None, [1, 2]), "'4' of point 3.*--positive"),
        (([1, 2], "2,3"), "positive label '3'"),
        (([1, 2], "1,2"), "every label"),
        (([1, 2], "1,"), "between commas"),
        (([">50K.", "<=50K."], ">50K", ["rest", ">50K"]), "positive label"),
        ((["boot", "bag"], "5", ["rest", "5"]), "positive label"),
    ],
)
def test_doubtful_labels_are_refused(arguments, words):
    with pytest.raises(InputError, match=words):
        encode(*arguments)


@pytest.mark.parametrize(
    ("network", "y", "numbers"),
    [
        (model(10), [10, 1, 3], [9, 0, 2]),
        (model(10), [0, 1, 3], [0, 1, 3]),
        (model(1), [-1, -1], [0, 0]),
        (model(1), [2, 1], [1, 0]),
        (model(3, classes=["c", "a", "b"]), ["a", "c"], [1, 0]),
        (model(1, classes=["rest", "5,7"], positive="5,7"), [7, 1], [1, 0]),
    ],
)
def test_labels_meet_the_outputs_of_a_model(network, y, numbers):
    assert network.encode(y)[0].tolist() == numbers


@pytest.mark.parametrize(
    ("network", "y", "positive", "words"),
    [
        (model(10), [1, 2, 3], None, "cannot be matched"),
        (model(1), [0, 1, 2], None, "--positive"),
        (model(3), [0, 1, 2], "1", "3 outputs"),
        (model(1, positive=[1]), [0, 1, 2], "2", "positive labels are 1"),
    ],
)
def test_labels_that_may_meet_the_wrong_output_are_refused(network, y, positive, words):
    with pytest.raises(InputError, match=words):
        network.encode(y, positive)
