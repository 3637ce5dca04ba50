"""Keep the tests' files out of the user's folders, and let no test go unrun under CI."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

# It outlives the run, because compiling every kernel afresh takes minutes.
CACHE = Path(__file__).resolve().parent.parent / ".test-cache"
os.environ["BACKPROOF_CACHE_DIR"] = str(CACHE / "kernels")
os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = str(CACHE / "hypothesis")

# One profile everywhere: Hypothesis would otherwise behave differently under CI.
settings.register_profile("tests", database=None, deadline=None, derandomize=True)
settings.load_profile("tests")


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """A bare `pytest` uses the machine's cores, if pytest-xdist is installed."""
    bare = not config.invocation_params.args and not hasattr(config, "workerinput")
    if bare and config.pluginmanager.hasplugin("xdist"):
        config.option.numprocesses, config.option.maxprocesses = "auto", 4
    return (yield)


def fail_if_skipped_under_ci(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped under CI. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped_under_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped_under_ci((yield))
