"""Mutation testing: python -m tests.stress.mutation [AREA ...]. It needs fork, so not Windows.

Each mutant is one small change to a private copy of the tree. After a change to a derivation or to
the generator, the kernels are regenerated there, and only tests of meaning may kill it. A run goes
on where the last one in the same folder stopped. It fails if an area scores under 90%.
"""

import argparse
import math
import sys
import tempfile
import tomllib
from collections import Counter
from dataclasses import replace
from pathlib import Path

from tests.stress.mutation.areas import AREAS
from tests.stress.mutation.campaign import Campaign, ControlFailed
from tests.stress.mutation.mutants import population, sample
from tests.stress.mutation.processes import preload

ROOT = Path(__file__).resolve().parents[3]
EQUIVALENTS = tomllib.loads(Path(__file__).with_name("equivalents.toml").read_text())
COLUMNS = ("population", "sampled", "killed", "equivalent", "survived", "unfinished")
TARGET = 0.9


def _options() -> argparse.Namespace:
    names = [area.name for area in AREAS]
    parser = argparse.ArgumentParser(prog="python -m tests.stress.mutation", description=__doc__)
    add = parser.add_argument
    add("areas", nargs="*", default=names, metavar="AREA", help=", ".join(names))
    add("--seed", type=int, default=0, help="of the sample")
    add("--sample", type=int, help="draw this many mutants from each area")
    add("--budget", type=float, default=math.inf, help="CPU seconds of tests for each mutant")
    add("--survivors", action="store_true", help="try the survivors again")
    add("--jobs", type=int, default=1)
    add("--folder", type=Path, help="for the copies and results; by default a temporary one")
    options = parser.parse_args()
    if unknown := set(options.areas) - set(names):
        parser.error(f"no area {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    return options


def main() -> int:
    options = _options()
    folder = options.folder or Path(tempfile.mkdtemp(prefix="backproof-mutation-"))
    print(f"Results are kept in {folder}. Name it with --folder to go on from them.", flush=True)
    campaign = Campaign(ROOT, folder, AREAS, options.jobs, options.budget)
    preload()
    settled = {"killed"} if options.survivors else {"killed", "survived"}

    def verdict(key: str) -> str:
        found = campaign.records.get(key, {"verdict": "unfinished"})["verdict"]
        return "equivalent" if key in EQUIVALENTS and found == "survived" else found

    counts, survivors = {}, []
    for area in (area for area in AREAS if area.name in options.areas):
        everyone = population(campaign.snapshot, area)
        size = area if options.sample is None else replace(area, sample=options.sample, whole=())
        drawn = sample(everyone, size, options.seed)
        due = [mutant for mutant in drawn if verdict(mutant.key) not in {"equivalent", *settled}]
        for mutant, record in campaign.run(area, due):
            print(f"{verdict(mutant.key):10} {record['seconds']:5.1f} s  {mutant}", flush=True)
        counts[area.name] = Counter(verdict(mutant.key) for mutant in drawn)
        counts[area.name].update(population=len(everyone), sampled=len(drawn))
        survivors += [mutant for mutant in drawn if verdict(mutant.key) == "survived"]

    print("\nSurvivors:" if survivors else "\nNo survivors.")
    for mutant in sorted(survivors, key=lambda mutant: (mutant.path, mutant.line)):
        record = campaign.records[mutant.key]
        print(f"{mutant}  ({record['tried']} of {record['relevant']} tests)")
    print(f"\n{'area':12}", *(f"{column:>10}" for column in COLUMNS))
    for name, count in counts.items():
        print(f"{name:12}", *(f"{count[column]:10}" for column in COLUMNS))
    return any(c["killed"] < TARGET * (c["sampled"] - c["equivalent"]) for c in counts.values())


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ControlFailed as failure:
        sys.exit(str(failure))
