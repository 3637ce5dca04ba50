import importlib
import sys
from fractions import Fraction

import pytest
import sympy as sp
from hypothesis import strategies as st

from derivations.errors import InputError
from numeric.enclosure.intervals import Interval
from proofs_check.claims.claim import claim, for_each, provided
from proofs_check.claims.registry import discover, select
from proofs_check.claims.relations import AtMost, Equal
from proofs_check.claims.runner import run

NATURALS = st.integers(0, 1000)


def test_a_false_conjecture_is_refuted_by_its_smallest_case():
    @claim("small", evidence="exact", given={"n": NATURALS})
    def small(n):
        """10 n <= 45."""
        return AtMost(10 * n, 45)

    result = run(small)
    assert (result.status, result.counterexample) == ("refuted", {"n": 5})
    assert result.detail == "false: 50 <= 45"
    assert not result.as_expected
    assert small.statement == "10 n <= 45."


def test_a_true_conjecture_reports_its_cases_and_its_closest_ratio():
    @claim("means", evidence="exact", given={"a": NATURALS, "b": NATURALS}, examples=30)
    def means(a, b):
        return AtMost(4 * a * b, (a + b) ** 2 + 1)

    result, deeper = run(means), run(means, effort=4)
    assert result.status == "holds"
    assert 0 < result.cases <= 30 < deeper.cases
    assert 0.99 < deeper.closest_ratio < 1
    assert run(means) == result


def test_the_search_climbs_to_a_narrow_violation():
    @claim("peak", evidence="exact", given={"n": st.integers(0, 10**6)}, examples=1000)
    def peak(n):
        return AtMost(Fraction(1, 1 + abs(n - 654_321)), Fraction(1, 20))

    assert run(peak).counterexample == {"n": 654_321 - 18}


def test_no_case_is_undecided():
    @claim("vacuous", evidence="exact", given={"n": NATURALS})
    def vacuous(n):
        provided(n < 0)
        return Equal(n, n)

    empty = claim("empty", evidence="exact", cases=[])(lambda: Equal(0, 0))
    silent = claim("silent", evidence="symbolic")(list)
    for result in map(run, [vacuous, empty, silent]):
        assert (result.status, result.cases) == ("undecided", 0)


def test_one_doubt_spoils_a_claim_and_a_refutation_outranks_it():
    def relations(right):
        yield AtMost(Interval(0.0, 2.0), 1)
        yield AtMost(0, right)

    def status(*rights):
        cases = [{"right": right} for right in rights]
        return run(claim("doubt", evidence="enclosure", cases=cases)(relations)).status

    assert status(1, 2) == "undecided"
    assert status(1, -1, 2) == "refuted"


def test_a_false_identity_names_a_point():
    t = sp.Symbol("t", real=True)
    result = run(claim("square", evidence="symbolic", expected="refuted")(lambda: Equal(t**2, t)))
    assert result.as_expected
    assert result.counterexample == {"t": -1}


def test_a_family_has_one_claim_per_member():
    @for_each({"two": 2, "three": 3})
    @claim("even/{}", evidence="exact")
    def even(n):
        """The number {} is even."""
        return Equal(n % 2, 0)

    assert [(each.id, each.statement, run(each).status) for each in even] == [
        ("even/two", "The number two is even.", "holds"),
        ("even/three", "The number three is even.", "refuted"),
    ]


def test_misuse_is_named():
    with pytest.raises(InputError, match="not a proof"):
        claim("drawn", evidence="symbolic", given={"n": NATURALS})(lambda n: Equal(n, n))
    with pytest.raises(InputError, match="Did you mean 'exact'"):
        claim("typo", evidence="exakt")(lambda: Equal(0, 0))
    with pytest.raises(InputError, match="Return a relation"):
        run(claim("bare", evidence="exact")(lambda: 1 <= 2))


def test_a_conjecture_stays_out_of_the_registry():
    mine = claim("mine", evidence="exact")(lambda: Equal(0, 0))
    assert mine.id not in [each.id for each in discover()]


def test_a_new_module_is_found_and_a_repeated_id_refused(tmp_path, monkeypatch):
    source = (
        "from proofs_check.claims.claim import claim\n"
        "new = claim('new', evidence='exact')(lambda: [])\n"
    )
    folder = tmp_path / "more_claims"
    folder.mkdir()
    (folder / "first.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "more_claims", package := __import__("more_claims"))
    assert [each.id for each in discover(package)] == ["new"]

    (folder / "second.py").write_text(source)
    importlib.invalidate_caches()
    with pytest.raises(ValueError, match="id new"):
        discover(package)


def test_a_pattern_is_a_part_of_an_id_or_a_glob():
    assert [each.id for each in select("cost/*-negative")] == ["cost/non-negative"]
    assert {each.id.split("/")[0] for each in select("ridge/")} == {"ridge"}
    with pytest.raises(InputError, match="Did you mean 'ridge'"):
        select("rigde")
    with pytest.raises(InputError, match=r"theory\.run"):
        select("conjecture.py")
