"""`backproof claims`"""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backproof.cli.common import FAILED, OK, UNUSABLE, Json, Seed, finish, print_json, say
from backproof.progress import progress
from backproof.text import wrapped

if TYPE_CHECKING:
    from proofs_check.claims.claim import Claim
    from proofs_check.claims.runner import Result

Pattern = Annotated[
    str,
    typer.Argument(
        metavar="PATTERN", help="One id, or else a part of ids, or a glob such as 'lemma/c*'."
    ),
]
Effort = Annotated[int, typer.Option(min=1, metavar="N", help="Try this many times as many cases.")]

INDENT = " " * 11
CLAIMS_PER_WORKER = 10  # fewer would not repay starting a process
STATEMENTS_UP_TO = 10  # a selection this small is being read, not skimmed


def claims(pattern: Pattern = "", seed: Seed = 0, effort: Effort = 1, json: Json = False) -> None:
    """Check the identities, the inequalities and the kernels."""
    from numeric.kernels.cache import cache_folder
    from proofs_check.claims.registry import select

    # Hypothesis would otherwise keep its own cache in the working folder.
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache_folder() / "hypothesis"))
    chosen, results = select(pattern), []
    pending = _results(chosen, seed, effort)
    for done, claim in enumerate(chosen):
        with progress(len(chosen), claim.id) as advance:
            advance(done, claim.id)
            results.append(next(pending))
        if not json:
            _show(results[-1], with_statement=len(chosen) <= STATEMENTS_UP_TO)
    if json:
        print_json({"results": list(map(_record, results))})
    else:
        counts = Counter(result.status for result in results)
        tally = ", ".join(f"{status} {count}" for status, count in counts.items())
        expected = sum(result.as_expected for result in results)
        say(f"\nAs expected: {expected} of {len(results)} ({tally}).")
    finish(map(_exit_status, results))


def _results(chosen: list["Claim"], seed: int, effort: int) -> Iterator["Result"]:
    """Each claim's result, in order. A long list is shared out among the cores."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    from numeric.cores import thread_count
    from numeric.kernels.threads import MOST_THREADS
    from proofs_check.claims.runner import Result, run

    workers = min(thread_count(), MOST_THREADS, len(chosen) // CLAIMS_PER_WORKER)
    if workers < 2:
        yield from (run(claim, seed=seed, effort=effort) for claim in chosen)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        outcomes = pool.map(partial(_run_by_id, seed=seed, effort=effort), [c.id for c in chosen])
        yield from (Result(c, **values) for c, values in zip(chosen, outcomes, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """A pool's worker would otherwise wait for ever for a command that was killed."""
    import multiprocessing
    import threading

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run_by_id(name: str, seed: int, effort: int) -> dict[str, Any]:
    """A result's fields, without the claim and the balls, which cannot pass between processes."""
    from proofs_check.claims.registry import select
    from proofs_check.claims.runner import run

    values = vars(run(select(name)[0], seed=seed, effort=effort)).copy()
    del values["claim"]
    return values | {"counterexample": _plain(values["counterexample"])}


def _exit_status(result: "Result") -> int:
    return OK if result.as_expected else UNUSABLE if result.status == "undecided" else FAILED


def _show(result: "Result", *, with_statement: bool) -> None:
    claim = result.claim
    facts = result.facts
    if not result.as_expected:
        facts.append(f"EXPECTED: {claim.expected}")
    elif result.status == "refuted":
        facts.append("as expected")
    headline = wrapped(f"{claim.id}  ({', '.join(facts)})", result.status.ljust(len(INDENT)))
    say(headline, {OK: None, FAILED: "red", UNUSABLE: "yellow"}[_exit_status(result)])
    if with_statement or result.status != "holds" or not result.as_expected:
        for paragraph in result.explanation:
            say(wrapped(paragraph, INDENT))


def _record(result: "Result") -> dict[str, Any]:
    return {
        "id": result.claim.id,
        "statement": result.claim.statement,
        "status": result.status,
        "expected": result.claim.expected,
        "evidence": result.claim.evidence,
        "cases": result.cases,
        "closest_ratio": result.closest_ratio,
        "counterexample": _plain(result.counterexample),
        "detail": result.detail,
    }


def _plain(value: Any) -> Any:
    """Lists, dicts and numbers. A fraction or a formula becomes text, so that it stays exact."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): _plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value if value is None or isinstance(value, int | float) else str(value)
