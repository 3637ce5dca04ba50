"""`backproof check`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from backproof import workers
from backproof.cli import common, results
from backproof.cli.objective_flags import objective_flags
from backproof.cli.results import Result
from backproof.text import wrapped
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
    """Validate implementations of a loss and its gradient."""
    from numeric.objective import Objective

    # The code's convention sets the other fields, and the squared loss goes with any output.
    Objective(**dict(fields, loss=fields.get("loss", "squared")))
    results.check_flags(convention, dtype, timeout)
    named = _expanded(targets or [])
    flags = {"convention": convention, "dtype": dtype, "fields": fields, "seed": seed}
    jobs: list[dict[str, Any]] = [{"target": t, "command": False, **flags} for t in named]
    if command is not None:
        jobs.append({"target": command, "command": True, **flags})
    if not jobs:
        raise InputError("Name something to check, as in `backproof check network.py`.")
    if save:
        _check_destination(save, len(jobs))

    with common.progress(len(jobs), "checking") as advance:
        replies = workers.run_all(
            "backproof.cli.jobs:check",
            jobs,
            timeout,
            lambda index: advance(label=results.one_line(Path(jobs[index]["target"]).name)),
        )
    found, helpers = [], {}
    for job, reply in zip(jobs, replies, strict=True):
        if isinstance(reply, dict) and "empty" in reply and not named.get(job["target"], True):
            helpers[job["target"]] = reply["empty"]
        else:
            found.append(Result.of(job["target"], reply))
    # Each folder must hold something: a wrong path beside a right one is not a pass.
    for folder in filter(os.path.isdir, dict.fromkeys(targets or [])):
        if all(path in helpers for path in _files(folder)):
            found.append(Result.of(folder, InputError(_nothing_in(folder))))
    saved = _save(found, save, dtype) if save else []

    if json:
        common.print_json(
            {
                "results": [result.plain for result in found],
                "skipped": [{"target": t, "reason": reason} for t, reason in helpers.items()],
                "saved": saved,
            }
        )
    else:
        for result in found:
            if named.get(result.plain["target"], True) or results.status(result.verdict, strict):
                results.show(result)
        for path in saved:
            common.say(f"Saved {results.one_line(path)}" + "\n" * (path == saved[-1]))
        if save and not saved:
            common.say(wrapped("There is no counterexample to save.") + "\n")
        if len(jobs) > 1 or not all(named.values()):
            results.show_summary(found, list(helpers))
    common.finish(results.status(result.verdict, strict) for result in found)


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


def _save(found: list[Result], destination: Path, dtype: str | None) -> list[str]:
    from backproof import counterexamples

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
