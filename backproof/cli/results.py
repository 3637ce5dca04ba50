"""The results of `check` and `replay`: their flags, printing and exit status."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from backproof.cli import common
from backproof.cli.common import FAILED, OK, UNUSABLE
from backproof.text import WIDTH, printable, wrapped
from derivations.errors import InputError

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red"}
_VERDICTS = ("pass", "warn", "fail", "undecided", "error")
_NAME_WIDTH = 36

Convention = Annotated[
    str | None,
    typer.Option("--as", metavar="PRESET", help="The code's convention, if it is not found."),
]
Command = Annotated[
    str | None,
    typer.Option("--command", metavar="COMMAND", help="A program that speaks the JSON protocol."),
]
Dtype = Annotated[
    str | None, typer.Option(metavar="NAME", help="The precision that the code works in.")
]
Strict = Annotated[bool, typer.Option("--strict", help="Exit with 1 on a warning.")]
Timeout = Annotated[float, typer.Option(metavar="SECONDS", help="The time limit of each target.")]


@dataclass(frozen=True)
class Result:
    """A report as it comes back from a worker."""

    plain: dict[str, Any]  # as `--json` prints it
    text: str

    @classmethod
    def of(cls, target: str, reply: dict[str, Any] | InputError) -> "Result":
        if isinstance(reply, dict) and "result" in reply:
            return cls(reply["result"], reply["text"])
        reason = reply["empty"] if isinstance(reply, dict) else str(reply)
        plain: dict[str, Any] = {
            "target": target,
            "verdict": "error",
            "findings": [],
            "objective": None,
            "dtype": None,
            "cases": 0,
            "sensitivity": None,
            "error": reason,
            "error_input": None,
            "undecided": None,
            "notes": [],
        }
        paragraphs = (wrapped(line, "  ") for line in reason.splitlines())
        return cls(plain, "\n".join((f"ERROR  {target}", "", *paragraphs)))

    @property
    def verdict(self) -> str:
        return str(self.plain["verdict"])


def check_flags(convention: str | None, dtype: str | None, timeout: float) -> None:
    if not 0 < timeout < float("inf"):
        raise InputError(f"--timeout is {timeout:g}. It must be a number of seconds above 0.")
    if convention is not None:
        from backproof.conventions.presets import read_request

        read_request(convention)
    if dtype is not None:
        from numeric.rounding import precision_of

        precision_of(dtype)


def status(verdict: str, strict: bool) -> int:
    statuses = {"pass": OK, "warn": FAILED if strict else OK, "fail": FAILED}
    return statuses.get(verdict, UNUSABLE)


def show(result: Result) -> None:
    target = result.plain["target"]
    headline, _, body = result.text.replace(target, one_line(target), 1).partition("\n")
    common.say(headline, _COLOURS.get(result.verdict, "magenta"))
    common.say(body + "\n")


def show_summary(results: Sequence[Result], helpers: Sequence[str]) -> None:
    """One row for each target, within 80 columns."""
    rows = [(result.verdict, result.plain["target"], _gist(result)) for result in results]
    rows += [("-", target, "no implementation") for target in helpers]
    paths = [target.split(os.sep) for _, target, _ in rows]
    while len({path[0] for path in paths}) == 1 and all(any(path[1:]) for path in paths):
        paths = [path[1:] for path in paths]  # a folder that all share
    names = [one_line(os.sep.join(path)) for path in paths]
    width = min(max(map(_columns, [*names, "target"])), _NAME_WIDTH)
    common.say(f"{'verdict':11}{'target':{width}}  findings")
    for (verdict, _, gist), name in zip(rows, names, strict=True):
        name = _cut(name[::-1], width)[::-1]  # the end of a path tells more than its start
        padding = " " * (width - _columns(name))
        gist = _cut(one_line(gist), WIDTH - 14 - width)
        common.say(f"{verdict:11}{name}{padding}  {gist}".rstrip(), _COLOURS.get(verdict))
    counts = Counter(result.verdict for result in results)
    totals = [f"{counts[verdict]} {verdict}" for verdict in _VERDICTS if counts[verdict]]
    totals += [f"{len(helpers)} with no implementation"] * bool(helpers)
    common.say("\n" + wrapped(", ".join(totals)))


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def _gist(result: Result) -> str:
    findings = result.plain["findings"]
    decisive = [f for f in findings if f["kind"] in ("wrong", "side-effect")]
    codes = [f["code"] for f in decisive or findings if f["kind"] != "imprecise"]
    reason = result.plain.get(result.verdict)  # "error" and "undecided" have fields of their own
    return " ".join(str(reason or ", ".join(dict.fromkeys(codes))).split())


def _columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _cut(text: str, width: int) -> str:
    if _columns(text) <= width:
        return text
    text = text[: width - 3]
    while _columns(text) > width - 3:
        text = text[:-1]
    return text + "..."
