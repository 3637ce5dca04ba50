"""`backproof check`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from backproof.cli import common
from backproof.cli.common import FAILED, OK, UNUSABLE

if TYPE_CHECKING:
    from backproof.report import Report

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red"}


def status(verdict: str, strict: bool) -> int:
    statuses = {"pass": OK, "warn": FAILED if strict else OK, "fail": FAILED}
    return statuses.get(verdict, UNUSABLE)


def show(report: "Report") -> None:
    headline, _, body = str(report).partition("\n")
    common.say(headline, _COLOURS.get(report.verdict, "magenta"))
    common.say(body + "\n")


def check(
    targets: Annotated[list[str], typer.Argument(help="file.py:name, or module:name.")],
    hidden: common.Hidden = None,
    output: common.Output = None,
    loss: common.Loss = None,
    reduction: common.Reduction = None,
    penalty: common.Penalty = None,
    penalize_bias: common.PenalizeBias = None,
    dtype: Annotated[str | None, typer.Option(help="The precision that the code works in.")] = None,
    seed: common.Seed = 0,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on a warning.")] = False,
    json: common.Json = False,
) -> None:
    """Validate implementations of a loss and its gradient."""
    import sys
    from contextlib import redirect_stdout
    from dataclasses import replace

    from backproof import checking

    objective = common.objective_from(
        hidden=hidden,
        output=output,
        loss=loss,
        reduction=reduction,
        penalty=penalty,
        penalize_bias=penalize_bias,
    )
    with redirect_stdout(sys.stderr):
        reports = [
            replace(checking.check(_load(t), objective, dtype=dtype, seed=seed), target=t)
            for t in targets
        ]
    if json:
        common.print_json({"results": [report.to_dict() for report in reports]})
    for report in () if json else reports:
        show(report)
    common.finish(status(report.verdict, strict) for report in reports)


def _load(target: str) -> Any:
    import importlib
    import runpy

    from backproof.adapters.calling import call
    from derivations.errors import InputError, unknown_name
    from proofs_check.conformance.subject import CandidateError

    place, _, name = target.rpartition(":")
    if not place:
        raise InputError(f"Name the function to check, as in {target}:loss_and_grad.")
    try:
        if place.endswith(".py"):
            names = call(runpy.run_path, place)
        else:
            names = vars(call(importlib.import_module, place))
    except CandidateError as error:
        raise InputError(f"Cannot load {place}. {error}") from None
    if name not in names:
        raise unknown_name("function", name, [n for n, value in names.items() if callable(value)])
    return names[name]
