import json
from itertools import pairwise

import numpy as np
import pytest
from typer.testing import CliRunner

from backproof import InputError
from backproof.cli import app


def written(path, *flags):
    result = CliRunner().invoke(app, ["vectors", str(path), *flags], catch_exceptions=False)
    assert result.exit_code == 0
    header, *cases = map(json.loads, path.read_text().splitlines())
    assert (header["format"], header["kind"], header["cases"]) == (
        1,
        "backproof-vectors",
        len(cases),
    )
    return header, cases


def relu_network(case, dtype, penalised=slice(1, None), gain=1):
    """Knows the file only as its documentation describes it."""
    numbers, m, lam = iter(case["thetas"]), case["m"], case["lam"]
    shapes = [(b, a + 1) for a, b in pairwise(case["sizes"])]
    thetas = [np.fromiter(numbers, dtype, b * a).reshape(b, a) for b, a in shapes]
    a, Y = (np.array(case[name], dtype).reshape(m, -1) for name in "XY")
    inputs, grads = [], []
    for theta in thetas:
        inputs.append(np.hstack([np.ones((m, 1), dtype), a]))
        z = inputs[-1] @ theta.T
        a = np.maximum(z, 0)
    h = 1 / (1 + np.exp(-z))
    loss, delta = -(Y * np.log(h) + (1 - Y) * np.log(1 - h)).sum() / m, h - Y
    for theta, a in zip(thetas[::-1], inputs[::-1], strict=True):
        grad = delta.T @ a
        grad[:, penalised] += lam * theta[:, penalised]
        loss += lam / (2 * m) * (theta[:, penalised] ** 2).sum()
        grads.insert(0, grad.ravel() / m * gain)
        delta = (delta @ theta * (a > 0))[:, 1:]
    return float(loss), np.concatenate(grads).astype(float)


def agrees(case, loss, grads):
    return abs(loss - case["loss"]) <= case["loss_tolerance"] and bool(
        (abs(grads - case["grads"]) <= case["grads_tolerance"]).all()
    )


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float64", "float32", "float16"])
def test_right_code_meets_the_vectors_and_faulty_code_does_not(tmp_path, dtype):
    header, cases = written(tmp_path / "v.jsonl", "--hidden", "relu", "--dtype", dtype)
    assert (header["dtype"], header["objective"]["hidden"]) == (dtype, "relu")
    assert len(cases) > 50
    assert all(agrees(case, *relu_network(case, dtype)) for case in cases)
    assert not all(agrees(case, *relu_network(case, dtype, slice(None))) for case in cases)
    gain = 1 + header["sensitivity"]
    assert not all(agrees(case, *relu_network(case, dtype, gain=gain)) for case in cases)


@pytest.mark.slow
def test_limits_hold_and_a_seed_repeats(tmp_path):
    _, cases = written(tmp_path / "a", "--depth", "2", "--one-hot")
    assert all(case["layers"] == 2 and sum(case["Y"]) == case["m"] for case in cases)
    assert written(tmp_path / "b", "--depth", "2", "--one-hot")[1] == cases


def test_bad_flags_leave_the_old_file(tmp_path):
    (tmp_path / "v").write_text("old")
    with pytest.raises(InputError, match="float8"):
        written(tmp_path / "v", "--dtype", "float8")
    assert (tmp_path / "v").read_text() == "old"
