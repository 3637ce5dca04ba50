"""The whole product, from source file to named cause, on the labelled corpus."""

import shutil
from functools import cache

import pytest

from benchmarks.corpus_files import ROOT, causes, checked, entries, misnamed, named

pytestmark = pytest.mark.slow

ENTRIES = entries()
report_on = cache(checked)


def runnable(entry):
    return not entry.name.endswith(".m") or shutil.which("octave-cli") or shutil.which("octave")


def each(*, right):
    no_octave = pytest.mark.skip(reason="GNU Octave is not installed")
    return [
        pytest.param(entry, id=entry.name, marks=() if runnable(entry) else no_octave)
        for entry in ENTRIES
        if entry.right == right
    ]


def test_every_source_file_has_one_label():
    sources = [path for path in ROOT.rglob("*") if path.suffix in (".py", ".ipynb", ".m")]
    assert sources
    assert sorted(entry.name for entry in ENTRIES) == sorted(
        path.relative_to(ROOT).as_posix() for path in sources
    )


@pytest.mark.parametrize("entry", each(right=True))
def test_right_code_is_accepted(entry):
    report = report_on(entry)
    assert report.verdict in ("pass", "warn"), str(report)
    assert causes(report) == entry.codes, str(report)


@pytest.mark.parametrize("entry", each(right=False))
def test_faulty_code_fails_and_no_false_cause_is_named(entry):
    report = report_on(entry)
    assert report.verdict == "fail", f"{entry.fault}\n{report}"
    assert not misnamed(entry, report), f"{entry.fault}\n{report}"


def test_nine_in_ten_common_faults_are_named():
    common = [entry for entry in ENTRIES if not entry.right and entry.listed and runnable(entry)]
    missed = [entry.name for entry in common if not named(entry, report_on(entry))]
    assert common
    assert 10 * len(missed) <= len(common), missed
