"""A check works whatever its caller has set up, and leaves all of that as it found it."""

import cProfile
import json
import os
import random
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from flint import ctx
from hypothesis import given, settings
from hypothesis import strategies as st

import backproof as bp
from derivations.process_state import warnings_ignored
from numeric.arb_precision import working_precision
from tests.corpus.nielsen.tiny_net import TinyNet
from tests.support import networks as n

DOUBLED = n.altered(n.stable, grad=lambda g: 2 * g)


def state():
    return {
        "filters": list(warnings.filters),
        "streams": (sys.stdin, sys.stdout, sys.stderr),
        "hooks": (sys.gettrace(), sys.getprofile()),
        "random": (random.getstate(), json.dumps(np.random.get_state(), default=np.ndarray.tolist)),
        "numpy": np.geterr(),
        "arb": ctx.prec,
        "hypothesis": settings.default,
    }


def reports():
    return [str(bp.check(DOUBLED)), str(bp.check_function(np.tanh, "tanh"))]


usual_reports = cache(reports)


def python(*arguments, folder, **variables):
    environment = {name: value for name, value in os.environ.items() if "HYPOTHESIS" not in name}
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment | variables,
        capture_output=True,
        text=True,
    )


@pytest.mark.slow
def test_under_a_hypothesis_profile():
    usual = usual_reports()
    settings.register_profile("observed", observability=True, max_examples=1)
    settings.load_profile("observed")
    try:
        before = state()
        assert reports() == usual
        assert state() == before
    finally:
        settings.load_profile("tests")


@pytest.mark.slow
@settings(max_examples=1)
@given(st.booleans())
def test_inside_given(_):
    assert bp.check(n.stable).verdict == "pass"
    assert bp.check(DOUBLED).verdict == "fail"


@pytest.mark.slow
def test_under_strict_settings_for_warnings():
    def noisy(thetas, X, Y, lam):
        warnings.warn("This is old.", DeprecationWarning, stacklevel=1)
        return n.textbook(thetas, X, Y, lam)

    usual = usual_reports()
    case = [np.array([[0.0, 800.0]])], np.array([[1.0]]), np.array([[1.0]]), 0.0
    answer = n.stable(*case)
    compared = str(bp.compare(*answer, *case))
    with warnings.catch_warnings(action="error"), np.errstate(all="raise"):
        before = state()
        assert reports() == usual
        assert str(bp.compare(*answer, *case)) == compared
        assert bp.check(noisy).verdict == "warn"
        assert state() == before


@pytest.mark.slow
def test_what_the_checked_code_does_to_the_process_is_undone():
    def untidy(thetas, X, Y, lam):
        warnings.simplefilter("error")
        np.seterr(all="ignore")
        random.random(), np.random.rand()
        return n.stable(thetas, X, Y, lam)

    before = state()
    assert bp.check(untidy).verdict == "pass"
    assert state() == before


def test_the_generator_of_pytorch_is_kept():
    torch = pytest.importorskip("torch")
    before = torch.get_rng_state()
    report = bp.check_function(lambda t: torch.relu(t) + 0 * torch.rand(()), "relu")
    assert report.verdict == "pass"
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pyinstrument", "cProfile"])
def test_under_a_profiler(name):
    profiler = cProfile.Profile() if name == "cProfile" else pytest.importorskip(name).Profiler()
    with profiler:
        before = state()
        assert [finding.code for finding in bp.check(TinyNet).findings] == ["wrong-sign"]
        assert state() == before


@pytest.mark.slow
def test_under_a_tracer():
    previous = sys.gettrace()
    sys.settrace(lambda frame, event, argument: None)
    try:
        before = state()
        assert [finding.code for finding in bp.check(TinyNet).findings] == ["wrong-sign"]
        assert bp.check_function(lambda t: t / 3, "t/3").verdict == "pass"
        assert state() == before
    finally:
        sys.settrace(previous)


@pytest.mark.slow
def test_threads_may_check_one_function_that_keeps_its_inputs():
    kept = []

    def keeping(thetas, X, Y, lam):
        kept[:] = thetas, X, Y, lam
        time.sleep(0)  # lets another thread in
        return n.stable(*kept)

    usual, before = usual_reports()[0], state()
    with ThreadPoolExecutor(3) as pool:
        *right, wrong = pool.map(bp.check, [keeping, keeping, DOUBLED])
    assert [report.verdict for report in right] == ["pass", "pass"]
    assert str(wrong) == usual
    assert state() == before


def test_other_threads_keep_their_warnings_during_a_check():
    def warn():
        warnings.warn("From another thread.", stacklevel=1)

    with pytest.warns(UserWarning) as heard, warnings_ignored(), ThreadPoolExecutor(1) as pool:
        warn()
        pool.submit(warn).result()
    assert len(heard) == 1


def test_threads_that_overlap_leave_no_filter_behind():
    before, first, second = list(warnings.filters), warnings_ignored(), warnings_ignored()
    with ThreadPoolExecutor(1) as pool:
        first.__enter__()
        pool.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        pool.submit(second.__exit__, None, None, None).result()
    assert warnings.filters == before


def test_each_thread_has_the_precision_of_arb_that_it_asked_for():
    together = threading.Barrier(3)

    def precisions(bits):
        together.wait()
        seen = set()
        for _ in range(50):
            with working_precision(bits):
                time.sleep(0.0001)
                seen.add(ctx.prec)
        return seen

    before = ctx.prec
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(precisions, [100, 200, 300])) == [{100}, {200}, {300}]
    assert ctx.prec == before


@pytest.mark.slow
def test_a_check_loads_no_hypothesis_and_writes_no_file(tmp_path):
    (tmp_path / "script.py").write_text(
        "import sys, backproof as bp\n"
        "from tests.support.networks import stable\n"
        "print(bp.check(stable).verdict, 'hypothesis' in sys.modules)\n"
    )
    root = os.path.dirname(os.path.dirname(bp.__file__))
    done = python("script.py", folder=tmp_path, PYTHONPATH=root, NUMBA_DISABLE_JIT="1")
    assert done.stdout == "pass False\n", done.stderr
    assert os.listdir(tmp_path) == ["script.py"]


@pytest.mark.slow
def test_the_claims_command_writes_no_file_in_the_working_folder(tmp_path):
    done = python("-m", "backproof", "claims", "lemma/g/limit-as-bound", folder=tmp_path)
    assert done.returncode == 0, done.stderr
    assert not os.listdir(tmp_path)


@pytest.mark.slow
def test_kernels_that_numba_may_not_compile_are_refused_and_not_accused(tmp_path):
    script = (
        "import backproof as bp\n"
        "from proofs_check.claims import registry, runner\n"
        "claim = registry.select('kernels/arb/')[0]\n"
        "for attempt in (lambda: bp.check(bp.loss_and_grad), lambda: runner.run(claim)):\n"
        "    try: print(attempt())\n"
        "    except bp.InputError as error: print(error)\n"
    )
    done = python("-c", script, folder=tmp_path, NUMBA_DISABLE_JIT="1")
    lines = done.stdout.splitlines()
    assert len(lines) == 2, done.stdout + done.stderr
    assert all(line.startswith("The kernels cannot run while NUMBA_DISABLE_JIT") for line in lines)
