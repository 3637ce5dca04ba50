"""The table that ends a check of several targets."""

import os
from collections import Counter
from collections.abc import Sequence

from backproof.cli.common import say
from backproof.cli.results import Result, colour
from backproof.display.text import WIDTH, columns, one_line, shortened, wrapped

_VERDICTS = ("pass", "warn", "fail", "undecided", "error")
_INDENT = " " * 11
_NAME_WIDTH = 30  # a longer name has a line to itself


def show_summary(results: Sequence[Result], helpers: Sequence[str], unchecked: int) -> None:
    """A row for each target, within 80 columns, and the totals."""
    rows = [(result.verdict, result.plain["target"], _gist(result)) for result in results]
    rows += [("-", target, "no implementation") for target in helpers]
    names = _names([target for _, target, _ in rows])
    width = max(n for n in map(columns, [*names, "target"]) if n <= _NAME_WIDTH)
    margin = _INDENT + " " * (width + 2)
    if rows:
        say(f"{'verdict':{len(_INDENT)}}{'target':{width}}  findings")
    for (verdict, _, gist), name in zip(rows, names, strict=True):
        if verdict in ("error", "undecided"):  # the report above has the whole reason
            gist = shortened(gist, WIDTH - 1 - len(margin))
        lead = f"{verdict:{len(_INDENT)}}{shortened(name, WIDTH - 1 - len(_INDENT), 20)}"
        rest = wrapped(gist, margin)
        row = lead + (rest[columns(lead) :] if columns(name) <= width else f"\n{rest}")
        say(row.rstrip(), None if verdict == "-" else colour(verdict))
    counts = Counter(result.verdict for result in results)
    totals = [f"{counts[verdict]} {verdict}" for verdict in _VERDICTS if counts[verdict]]
    totals += [f"{len(helpers)} with no implementation"] if helpers else []
    totals += [f"{unchecked} not checked (interrupted)"] if unchecked else []
    say("\n" + wrapped(", ".join(totals)))


def _names(targets: list[str]) -> list[str]:
    """Without the folders that all share."""
    paths = [target.split(os.sep) for target in targets]
    while len({path[0] for path in paths}) == 1 and all(any(path[1:]) for path in paths):
        paths = [path[1:] for path in paths]
    return [one_line(os.sep.join(path)) for path in paths]


def _gist(result: Result) -> str:
    if reason := result.plain.get(result.verdict):  # "error" and "undecided" have such a field
        return one_line(" ".join(reason.split()))
    findings = result.plain["findings"]
    decisive = [f for f in findings if f["kind"] in ("wrong", "side-effect")]
    codes = [f["code"] for f in decisive or findings if f["kind"] != "imprecise"]
    # Half of the work must not look like a plain pass.
    absent = (f"no {name} found" for name in result.plain["absent"])
    return ", ".join([*absent, *dict.fromkeys(codes)])
