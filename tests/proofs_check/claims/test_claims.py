"""One test per claim in the registry. The claims themselves are in proofs_check/claims/library."""

import pytest

from proofs_check.claims.registry import discover
from proofs_check.claims.runner import run


@pytest.mark.parametrize("claim", discover(), ids=lambda claim: claim.id)
def test_claim(claim):
    result = run(claim)
    assert result.status == claim.expected, (
        f"{claim.statement}\n{result.detail}\nat {result.counterexample}"
    )
