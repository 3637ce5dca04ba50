"""Results are the same bits on any number of threads, from any thread, and after a fork."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from derivations.errors import InputError
from numeric.kernels import loss_and_grad
from tests.support.plain_network import random_problem

PROBLEMS = [random_problem((33, 17, 5), 6001), random_problem((130, 100, 3), 1100)]


def result_bytes(problem):
    J, grads = loss_and_grad(*problem, 1.0)
    return np.concatenate([J, *grads], axis=None).tobytes()


@pytest.mark.parametrize("problem", PROBLEMS)
def test_any_number_of_threads(problem, monkeypatch):
    results = set()
    for count in (1, 2, 3, 64):
        monkeypatch.setenv("BACKPROOF_THREADS", str(count))
        results.add(result_bytes(problem))
    assert len(results) == 1


def test_a_bad_thread_count(monkeypatch):
    monkeypatch.setenv("BACKPROOF_THREADS", "0")
    with pytest.raises(InputError, match="BACKPROOF_THREADS"):
        result_bytes(PROBLEMS[0])


def test_python_threads_agree_and_leave_blas_as_found():
    expected = [result_bytes(problem) for problem in PROBLEMS]
    with threadpool_limits(3, user_api="blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        assert list(pool.map(result_bytes, PROBLEMS * 12)) == expected * 12
        assert threadpool_info() == before


@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_fork():
    expected = [result_bytes(problem) for problem in PROBLEMS]

    def child():
        assert [result_bytes(problem) for problem in PROBLEMS] == expected

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0
