import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from proofs_check.search import find_smallest


def search():
    seen = []
    smallest = find_smallest(
        st.integers(0, 99), lambda n: seen.append(n) or n > 89, examples=99, seed=0
    )
    return smallest, seen


@pytest.mark.parametrize(
    "options",
    [
        {"observability": True},
        {"backend": "hypothesis-urandom"},
        {"phases": [Phase.explicit], "max_examples": 1, "deadline": 1e-3},
    ],
    ids=lambda options: next(iter(options)),
)
def test_the_callers_profile_changes_nothing_and_stays_loaded(options):
    alone = search()
    settings.register_profile("theirs", **options)
    settings.load_profile("theirs")
    try:
        assert search() == alone
        assert settings.default is settings.get_profile("theirs")
    finally:
        settings.load_profile("tests")
    assert alone[0] == 90


@pytest.mark.slow
@settings(max_examples=2)
@given(st.booleans())
def test_a_search_inside_given(_):
    assert search()[0] == 90
