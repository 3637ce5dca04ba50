"""Run a claim: its listed cases, then a search steered toward the tightest ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from hypothesis import strategies as st
from hypothesis import target

from derivations.errors import InputError
from proofs_check.claims.claim import Claim, Inputs, OutsideHypotheses
from proofs_check.claims.relations import Decision, Relation, all_of
from proofs_check.search import find_smallest

Status = Literal["holds", "refuted", "undecided"]

LARGEST_SCORE = 1e300  # Hypothesis steers only by finite numbers


@dataclass(frozen=True)
class Result:
    claim: Claim
    status: Status
    cases: int
    """How many cases met the hypotheses, up to the first that refuted the claim."""
    closest_ratio: float | None
    """The largest left side over right side; above 1 is a violation."""
    counterexample: Inputs | None
    detail: str
    """The two sides at the counterexample, or the reason for `undecided`."""

    @property
    def as_expected(self) -> bool:
        return self.status == self.claim.expected

    def __bool__(self) -> bool:
        raise TypeError("A claim has three outcomes. Look at `.status` or `.as_expected`.")


def run(claim: Claim, *, seed: int = 0, effort: int = 1) -> Result:
    """Decide a claim. `effort` multiplies the number of drawn cases."""
    if effort < 1:
        raise InputError(f"The effort must be at least 1, not {effort}.")
    seen: list[Decision] = []
    refutations: list[tuple[Inputs, Decision]] = []

    def refutes(inputs: Inputs, *, steer: bool = False) -> bool:
        decision = decide(claim, inputs)
        if decision is None:
            return False
        if not refutations:
            seen.append(decision)
        if decision.truth is False:
            refutations.append((inputs, decision))
        if steer and decision.ratio is not None:
            target(max(-LARGEST_SCORE, min(decision.ratio, LARGEST_SCORE)))
        return decision.truth is False

    if not any(map(refutes, claim.cases)) and claim.given:
        smallest = find_smallest(
            st.fixed_dictionaries(dict(claim.given)),
            lambda inputs: refutes(inputs, steer=True),
            examples=claim.examples * effort,
            seed=seed,
        )
        if smallest is not None:
            refutes(smallest)
    if refutations:
        inputs, last = refutations[-1]
        witness = {**inputs, **last.witness}
        return Result(claim, "refuted", len(seen), last.ratio, witness, last.detail)
    overall = all_of(seen)
    status: Status = "holds" if overall.truth else "undecided"
    return Result(claim, status, len(seen), overall.ratio, None, overall.detail)


def decide(claim: Claim, inputs: Inputs) -> Decision | None:
    """The claim on one case, or None if the case is outside its hypotheses."""
    try:
        stated = claim.body(**inputs)
        relations = list(stated) if isinstance(stated, Iterable) else [stated]
    except OutsideHypotheses:
        return None
    for relation in relations:
        if not isinstance(relation, Relation):
            raise InputError(
                f"Claim {claim.id!r} gave {relation!r}. "
                "Return a relation, such as AtMost(left, right) or Equal(left, right)."
            )
    return all_of(relation.decide() for relation in relations) if relations else None
