"""Plant one-line faults in the programs of tests/written, and see if backproof names the line.

The exit status is 1 if the planted line is among the first three reported for under 85% of the
faults, or if a right program gets neither pass nor warn.
"""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from tests.stress.lines import checker
from tests.stress.lines.edits import EDITS, Mutant
from tests.stress.lines.planting import plant
from tests.stress.lines.programs import PROGRAMS

TARGET = 0.85


@dataclass(frozen=True)
class Trial:
    mutant: Mutant
    path: Path
    answer: checker.Answer

    def named_within(self, count):
        return self.mutant.line in self.answer.lines[:count]


def _saved(mutant, folder):
    folder.mkdir()
    path = folder / mutant.program.file
    path.write_text(mutant.source)
    return path


def _table(title, groups):
    seen = {trial.answer.verdict for trials in groups.values() for trial in trials}
    verdicts = [v for v in checker.VERDICTS if v in seen | {"fail", "warn", "pass"}]
    columns = ("faults", *verdicts, "in three", "first")
    yield f"{title:22}" + "".join(f"{column:>{len(column) + 3}}" for column in columns)
    for name, trials in groups.items():
        counts = Counter(trial.answer.verdict for trial in trials)
        counts["faults"] = len(trials)
        counts["in three"] = sum(trial.named_within(3) for trial in trials)
        counts["first"] = sum(trial.named_within(1) for trial in trials)
        yield f"{name:22}" + "".join(f"{counts[c]:{len(c) + 3}}" for c in columns)
    yield ""


def _account(label, trial, show):
    mutant, answer = trial.mutant, trial.answer
    yield f"{label}: {mutant.program.file}, line {mutant.line} ({mutant.kind})"
    yield f"    - {mutant.original_text.strip()}"
    yield f"    + {mutant.text.strip()}"
    lines = ", ".join(map(str, answer.lines)) or "none"
    yield f"    {answer.verdict}; lines reported: {lines}. {answer.message}".rstrip()
    if show:
        yield f"    backproof check {'--run ' if mutant.program.is_script else ''}{trial.path}"
    yield ""


def _report(right, trials, show):
    for trial in trials:
        if trial.answer.accepted:
            yield from _account("False pass", trial, show)
        elif show and not trial.named_within(3):
            yield from _account("Miss", trial, show)
    yield from _table("edit", {k: [t for t in trials if t.mutant.kind == k] for k in EDITS})
    by_program = {p.file: [t for t in trials if t.mutant.program is p] for p in right}
    yield from _table("program", by_program | {"total": trials})
    for program, answer in right.items():
        if not answer.accepted:
            yield f"Right program {program.file}: {answer.verdict}. {answer.message}".rstrip()
    accepted = sum(answer.accepted for answer in right.values())
    yield f"Right programs with pass or warn: {accepted} of {len(right)}."
    yield f"False passes: {sum(trial.answer.accepted for trial in trials)} of {len(trials)}."
    yield (
        f"The planted line is among the first three for {_share(trials, 3):.1%} "
        f"(target {TARGET:.0%}), and first for {_share(trials, 1):.1%}."
    )


def _share(trials, count):
    return sum(trial.named_within(count) for trial in trials) / len(trials)


def _measure(programs, mutants, folder):
    paths = [_saved(mutant, folder / f"{index:03}") for index, mutant in enumerate(mutants)]
    jobs = [(path, m.program.is_script) for path, m in zip(paths, mutants, strict=True)]
    right = checker.answers([(program.path, program.is_script) for program in programs])
    trials = list(map(Trial, mutants, paths, checker.answers(jobs)))
    return dict(zip(programs, right, strict=True)), trials


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m tests.stress.lines", description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="how many faults (default 200)")
    parser.add_argument("--seed", type=int, default=0, help="chooses the faults (default 0)")
    parser.add_argument("--show", action="store_true", help="list each miss, and keep the mutants")
    parser.add_argument("--only", default="", help="only programs whose name has this text")
    options = parser.parse_args(arguments)
    chosen = [program for program in PROGRAMS if options.only in program.file]
    programs = [program for program in chosen if program.is_runnable]
    if options.count < 1 or not programs:
        parser.error("--count must be 1 or more, and --only must match a program that can run")
    for program in chosen:
        if not program.is_runnable:
            print(f"{program.file} is left out, because PyTorch is not installed.")
    started = time.perf_counter()
    checker.preload()
    with threadpool_limits(1):  # a pool of threads would not survive a fork
        mutants = plant(programs, options.count, options.seed)
        if len(mutants) < options.count:
            parser.error(f"there are only {len(mutants)} faults: lower --count")
        print(f"Planted {len(mutants)} faults. Checking them.", file=sys.stderr)
        folder = Path(tempfile.mkdtemp(prefix="planted-lines-"))
        try:
            right, trials = _measure(programs, mutants, folder)
        finally:
            if not options.show:
                shutil.rmtree(folder)
    print(*_report(right, trials, options.show), sep="\n")
    if options.show:
        print(f"The mutants are in {folder}")
    print(f"It took {time.perf_counter() - started:.0f} s.")
    return int(_share(trials, 3) < TARGET or not all(a.accepted for a in right.values()))


if __name__ == "__main__":
    sys.exit(main())
