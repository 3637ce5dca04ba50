"""Says why no implementation was found, from the call that got furthest."""

from collections.abc import Sequence

from backproof.conventions.closeness import Sizes, probe
from backproof.conventions.endings import Ending, furthest, watch
from backproof.conventions.errors import NothingFoundError
from backproof.conventions.scripts import Call
from backproof.conventions.signatures import names_used
from backproof.conventions.unjudged import is_plainly_a_part, names_labels, problem_of
from derivations.errors import InputError

Failed = Sequence[tuple[Call, Sizes]]


def endings(failed: Failed) -> list[Ending]:
    """For each function, its call that got furthest."""
    grouped: dict[tuple[str, str], list[Ending]] = {}
    for call, sizes in failed:
        ending = watch(call, probe(sizes))
        if ending.cause or not ending.error:  # else it was refused before the code ran
            grouped.setdefault((call.host.name, call.callee), []).append(ending)
    return list(filter(None, map(furthest, grouped.values())))


def _is_broken(ending: Ending) -> bool:
    if ending.error:
        return is_plainly_a_part(ending)
    return names_labels(ending.call) and not names_used(ending.call.function)


def likeliest(failed: Failed, names: Sequence[str] = ()) -> Ending | None:
    """Among the functions `names`, or among all, the one most like a loss or a gradient."""
    found = endings([pair for pair in failed if not names or pair[0].name in names])
    return max(
        found,
        key=lambda ending: (_is_broken(ending), names_labels(ending.call), ending.progress),
        default=None,
    )


def quoted(ending: Ending | None) -> str:
    """A sentence, after a space, on how the call ended."""
    if ending is None:
        return ""
    problem = problem_of(ending).rstrip(".")
    return f" The call that got furthest, {ending.call.source}, ended thus: {problem}."


def nothing_found(ending: Ending | None, where: str) -> InputError:
    """NothingFoundError, unless the call shows that there is an implementation."""
    kind = InputError if ending and _is_broken(ending) else NothingFoundError
    if ending:
        name, problem = ending.call.name, problem_of(ending).rstrip(".")
        if isinstance(ending.cause, NameError | ImportError):
            return kind(f"Cannot run {name}. {problem}.")
        if isinstance(ending.cause, NotImplementedError) or (_is_broken(ending) and ending.result):
            return kind(f"{name} is unfinished. {problem}.")
    return kind(
        f"Found no loss or gradient that runs{where}.{quoted(ending)} Name the code, as in "
        "FILE:NAME, or describe its layout with --as or backproof.Convention. For one activation "
        "or loss, use check-function."
    )
