"""Says why no implementation was found, from the call that got furthest."""

from collections.abc import Sequence

from backproof.conventions.calls import Call
from backproof.conventions.errors import NothingFoundError
from backproof.conventions.scoring import Sizes, probe
from backproof.conventions.signatures import names_used
from backproof.conventions.unjudged import is_plainly_a_part, names_labels, problem_of
from backproof.conventions.watched_calls import WatchedCall, furthest, watch
from derivations.errors import InputError

Failed = Sequence[tuple[Call, Sizes]]


def watched_calls(failed: Failed) -> list[WatchedCall]:
    """For each function, its call that got furthest."""
    grouped: dict[tuple[str, str], list[WatchedCall]] = {}
    for call, sizes in failed:
        watched = watch(call, probe(sizes))
        if watched.cause or not watched.error:  # else it was refused before the code ran
            grouped.setdefault((call.candidate.name, call.callee), []).append(watched)
    return list(filter(None, map(furthest, grouped.values())))


def _is_broken(watched: WatchedCall) -> bool:
    if watched.error:
        return is_plainly_a_part(watched)
    return names_labels(watched.call) and not names_used(watched.call.function)


def likeliest(failed: Failed, names: Sequence[str] = ()) -> WatchedCall | None:
    """Among the functions `names`, or among all, the one most like a loss or a gradient."""
    found = watched_calls([pair for pair in failed if not names or pair[0].name in names])
    return max(
        found,
        key=lambda watched: (_is_broken(watched), names_labels(watched.call), watched.progress),
        default=None,
    )


def quoted(watched: WatchedCall | None) -> str:
    """A sentence, after a space, on how the call ended."""
    if watched is None:
        return ""
    problem = problem_of(watched).rstrip(".")
    return f" The call that got furthest, {watched.call.source}, ended thus: {problem}."


def nothing_found(watched: WatchedCall | None, where: str) -> InputError:
    """NothingFoundError, unless the call shows that there is an implementation."""
    kind = InputError if watched and _is_broken(watched) else NothingFoundError
    if watched:
        name, problem = watched.call.name, problem_of(watched).rstrip(".")
        if isinstance(watched.cause, NameError | ImportError):
            return kind(f"Cannot run {name}. {problem}.")
        if isinstance(watched.cause, NotImplementedError) or (
            _is_broken(watched) and watched.result
        ):
            return kind(f"{name} is unfinished. {problem}.")
    return kind(
        f"Found no loss or gradient that runs{where}.{quoted(watched)} Name the code, as in "
        "FILE:NAME, or describe its layout with --as or backproof.Convention. For one activation "
        "or loss, use check-function."
    )
