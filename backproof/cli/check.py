"""`backproof check`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from backproof.cli import common, results
from backproof.cli.objective_flags import objective_flags
from backproof.cli.results import Result
from backproof.cli.summary import show_summary
from backproof.display.progress import progress
from backproof.display.text import one_line
from backproof.process import workers
from backproof.programs.flags import read_inputs
from derivations.errors import InputError


@objective_flags
def check(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            help="file.py:name, module:name, a .py, .ipynb or .m file, or a folder.",
            show_default=False,
        ),
    ] = None,
    convention: results.Convention = None,
    command: results.Command = None,
    dtype: results.Dtype = None,
    *,
    run: Annotated[
        bool, typer.Option("--run", help="Run a script until its first training steps.")
    ] = False,
    inputs: Annotated[
        str | None,
        typer.Option(
            metavar="SHAPES",
            help="The arguments of a layer, if no call is found, as in 4x3,3x2,2,stride=2.",
        ),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="LAYER", help="The built-in layer that the forward pass must be."),
    ] = None,
    fields: dict[str, Any],
    seed: common.Seed = 0,
    strict: results.Strict = False,
    timeout: results.Timeout = workers.DEFAULT_TIMEOUT,
    save: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Save the counterexamples in this folder, or the first one in this .json file.",
        ),
    ] = None,
    json: common.Json = False,
) -> None:
    """Validate the gradients of networks, layers and training scripts."""
    from numeric.objective import Objective

    # Refused once, and not for each target. The code may bring a loss that suits any output.
    Objective(**dict(fields, loss=fields.get("loss", "squared")))
    results.check_flags(convention, dtype, timeout)
    named = _expanded(targets or [])
    flags: dict[str, Any] = {
        "convention": convention,
        "dtype": dtype,
        "fields": fields,
        "seed": seed,
    }
    tracing = {"run": run, "inputs": inputs, "against": against}
    _check_tracing(tracing, {"--as": convention, "--command": command, "--dtype": dtype})
    if run and not all(named.values()):
        raise InputError("--run runs all of a file, so name each script, and no folder.")
    flags |= tracing | {"timeout": timeout}
    jobs: list[dict[str, Any]] = [
        {"target": target, "command": False, "named": by_name, **flags}
        for target, by_name in named.items()
    ]
    if command is not None:
        jobs.append({"target": command, "command": True, **flags})
    if not jobs:
        raise InputError("Name something to check, as in `backproof check network.py`.")
    if save:
        _check_destination(save, len(jobs))

    replies = _replies(jobs, timeout)
    found: list[Result] = []
    shown: list[Result] = []
    helpers, unchecked = {}, []
    for index, target in enumerate(job["target"] for job in jobs):
        reply = replies.get(index)
        if reply is None:
            unchecked.append(target)
        elif isinstance(reply, dict) and "empty" in reply and not named.get(target, True):
            helpers[target] = reply["empty"]
        else:
            found += (each := Result.all_of(target, reply))
            shown += (
                r for r in each if named.get(target, True) or results.status(r.verdict, strict)
            )
    # Each folder must hold something: a wrong path beside a right one is not a pass.
    for folder in filter(os.path.isdir, dict.fromkeys(targets or [])):
        if all(path in helpers for path in _files(folder)):
            found += (each := Result.all_of(folder, InputError(_nothing_in(folder))))
            shown += each
    saved = _save(found, save, dtype) if save else []

    if json:
        skipped = helpers | dict.fromkeys(unchecked, "The check was interrupted.")
        common.print_json(
            {
                "results": [result.plain for result in found],
                "skipped": [{"target": t, "reason": reason} for t, reason in skipped.items()],
                "saved": saved,
            }
        )
    else:
        for result in shown:
            results.show(result)
        if save:
            _show_saved(saved, save, each=len(jobs) == 1)
        if len(found) > 1 or len(jobs) > 1 or not all(named.values()):
            show_summary(found, list(helpers), len(unchecked))
    if unchecked:
        raise typer.Exit(common.INTERRUPTED)
    common.finish(results.status(result.verdict, strict) for result in found)


def _check_tracing(tracing: dict[str, Any], others: dict[str, str | None]) -> None:
    given = [f"--{name}" for name, value in tracing.items() if value not in (None, False)]
    clashing = [flag for flag, value in others.items() if value is not None]
    clashing += given[1:] if tracing["run"] else []
    if given and clashing:
        raise InputError(f"{given[0]} does not go with {clashing[0]}. Drop one of them.")
    if tracing["inputs"] is not None:
        read_inputs(tracing["inputs"])
    if tracing["against"] is not None:
        from backproof.operations.layers import layer

        layer(tracing["against"])


def _replies(jobs: list[dict[str, Any]], timeout: float) -> dict[int, Any]:
    """By each job's index. After Ctrl-C, those that had come."""
    replies: dict[int, Any] = {}
    total = len(jobs) if len(jobs) > 1 else None
    label = f"0 of {total} checked" if total else "checking"
    with suppress(KeyboardInterrupt), progress(total, label) as advance:

        def done(index: int, reply: Any) -> None:
            replies[index] = reply
            advance(label=f"{len(replies)} of {len(jobs)} checked")

        list(workers.run_all("backproof.cli.jobs:check", jobs, timeout, done))
    return replies


def _files(folder: str) -> list[str]:
    from backproof.code_loading.folders import source_files

    return list(source_files(folder))


def _expanded(targets: list[str]) -> dict[str, bool]:
    """Each target once, with folders opened, and whether the user named it."""
    named: dict[str, bool] = {}
    for target in targets:
        if not os.path.isdir(target):
            named[target] = True
        elif files := _files(target):
            named |= {path: named.get(path, False) for path in files}
        else:
            raise InputError(f"{target} holds no .py, .ipynb or .m file to check.")
    return named


def _nothing_in(folder: str) -> str:
    return (
        f"No file in {folder} holds an implementation that was recognised. Check one file by "
        "itself to see why, or name its function, as in network.py:cost."
    )


def _is_one_file(destination: Path) -> bool:
    return destination.suffix == ".json" and not destination.is_dir()


def _check_destination(destination: Path, count: int) -> None:
    if _is_one_file(destination) and count > 1:
        raise InputError(f"--save {destination} is one file. For several targets, name a folder.")
    folder = (destination.parent if _is_one_file(destination) else destination).absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"--save cannot write in {existing}. Name a folder, or a .json file.")


def _show_saved(saved: list[str], destination: Path, *, each: bool) -> None:
    if not saved:
        lines = ["There is no counterexample to save."]
    elif each or len(saved) == 1:
        lines = [f"Saved {path}" for path in saved]
    else:
        lines = [f"Saved {len(saved)} counterexamples in {destination}"]
    common.say("\n".join(map(one_line, lines)) + "\n")


def _save(found: list[Result], destination: Path, dtype: str | None) -> list[str]:
    from backproof.stored import counterexamples

    documents = [d for result in found for d in counterexamples.documents(result.plain, dtype)]
    taken: set[str] = set()
    paths = (
        [destination]
        if _is_one_file(destination)
        else [destination / counterexamples.file_name(stem, taken) for stem, _ in documents]
    )
    for path, (_, document) in zip(paths, documents, strict=False):
        counterexamples.write(path, document)
    return [str(path) for path in paths[: len(documents)]]
