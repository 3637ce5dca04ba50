"""backproof and three gradient checks on the corpus: `python benchmarks/corpus.py`."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from corpus_files import Entry, bound, causes, checked, entries, misnamed, named
from corpus_peers import PEERS, problem

from derivations.errors import InputError
from proofs_check.conformance.subject import CandidateError

OURS = "backproof"
ACCEPTED, REJECTED, INAPPLICABLE, UNDECIDED = "accepted", "rejected", "not applicable", "no verdict"
_OUTCOMES = {"pass": ACCEPTED, "warn": ACCEPTED, "fail": REJECTED}


@dataclass(frozen=True)
class Score:
    entry: Entry
    outcome: str
    named: bool = False
    misnamed: bool = False
    detail: str = ""


def score_ours(entry: Entry, seed: int) -> Score:
    try:
        report = checked(entry, seed)
    except InputError as error:
        return Score(entry, UNDECIDED, detail=str(error))
    detail = ", ".join(sorted(causes(report))) or report.error or report.undecided or ""
    outcome = _OUTCOMES.get(report.verdict, UNDECIDED)
    return Score(entry, outcome, named(entry, report), bool(misnamed(entry, report)), detail)


def score_peer(peer: str, entry: Entry, seed: int) -> Score:
    try:
        with bound(entry) as binding:
            posed = problem(binding, seed)
            if posed is None:
                return Score(entry, INAPPLICABLE)
            return Score(entry, ACCEPTED if PEERS[peer](posed) else REJECTED)
    except (InputError, CandidateError) as error:
        return Score(entry, UNDECIDED, detail=str(error))


def score(tool: str, entry: Entry, seeds: int) -> Score:
    """A faulty file gets one try. A right one must be accepted on every seed."""
    for seed in range(seeds if entry.right else 1):
        result = score_ours(entry, seed) if tool == OURS else score_peer(tool, entry, seed)
        if result.outcome != ACCEPTED or result.misnamed:
            break
    return result


def row(tool: str, scores: list[Score]) -> list[str]:
    faulty = [s for s in scores if not s.entry.right and s.outcome != INAPPLICABLE]
    right = [s for s in scores if s.entry.right and s.outcome != INAPPLICABLE]
    common = [s for s in faulty if s.entry.listed]
    naming = [
        f"{sum(s.named for s in common)} of {len(common)}",
        str(sum(s.misnamed for s in scores)),
    ]
    return [
        tool,
        *(f"{sum(s.outcome == REJECTED for s in part)} of {len(part)}" for part in (faulty, right)),
        *(naming if tool == OURS else ["-", "-"]),
        *(str(sum(s.outcome == outcome for s in scores)) for outcome in (INAPPLICABLE, UNDECIDED)),
    ]


def table(scores: dict[str, list[Score]]) -> Iterator[str]:
    yield (
        "| Checker | Faults caught | False alarms | Common faults named | Named wrongly "
        "| Not applicable | No verdict |"
    )
    yield "|---" * 7 + "|"
    for tool, results in scores.items():
        yield "| " + " | ".join(row(tool, results)) + " |"


def missed(tool: str, result: Score) -> bool:
    entry = result.entry
    unnamed = tool == OURS and entry.listed and not entry.right and not result.named
    wanted = ACCEPTED if entry.right else REJECTED
    return unnamed or result.misnamed or result.outcome not in (wanted, INAPPLICABLE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="tries on each right file")
    parser.add_argument("--only", default="", help="score the files whose path contains this")
    options = parser.parse_args()
    chosen = [entry for entry in entries() if options.only in entry.name]
    if options.seeds < 1 or not chosen:
        parser.error("--seeds must be 1 or more, and --only must match a file.")

    scores: dict[str, list[Score]] = {tool: [] for tool in (OURS, *PEERS)}
    for number, entry in enumerate(chosen, 1):
        print(f"{number}/{len(chosen)} {entry.name}", file=sys.stderr)
        for tool, results in scores.items():
            results.append(score(tool, entry, options.seeds))

    blind = {tool: [s for s in results if s.entry.blind] for tool, results in scores.items()}
    for title, part in (("All files", scores), ("The blind part alone", blind)):
        if part[OURS]:
            right = sum(s.entry.right for s in part[OURS])
            print(f"\n{title}: {len(part[OURS]) - right} faulty, {right} right.\n")
            print("\n".join(table(part)))
    print(f"\nSeeds for each right file: {options.seeds}. Misses:\n")
    for tool, results in scores.items():
        for s in results:
            if missed(tool, s):
                print(f"- {tool}: {s.entry.name} {s.outcome}. {s.detail}".rstrip())


if __name__ == "__main__":
    main()
