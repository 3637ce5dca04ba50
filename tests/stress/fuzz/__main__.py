"""Feed malformed and extreme input to the parser, the file readers and the protocol (Linux).

A case may end in a result or in an InputError. Anything else is a finding: another exception,
a crash, any output or warning, a very long message, or passing the caps on time and memory.
"""

import argparse
import os
import tempfile

from tests.stress.fuzz import data_files, expressions, json_files, model_files, protocol
from tests.stress.fuzz.harness import MEMORY_MIB, case_of, fuzz

TARGETS = (
    expressions.TARGETS
    | data_files.TARGETS
    | model_files.TARGETS
    | json_files.TARGETS
    | protocol.TARGETS
)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.stress.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--cases", type=int, help="for each target; by default its own number")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"unknown target {min(unknown)}; choose from {', '.join(TARGETS)}")
    found = False
    for name in options.targets or TARGETS:
        target, before = TARGETS[name], sum(os.times()[:4])
        indices = range(options.first, options.first + (options.cases or target.cases))
        counts, findings = fuzz(target, options.seed, indices)
        print(
            f"{name:15}{len(indices):6} cases: {counts['result']} results, {counts['refused']} "
            f"refused, {len(findings)} findings in {sum(os.times()[:4]) - before:.0f} CPU s "
            f"(caps {target.seconds:g} s, {MEMORY_MIB} MiB)"
        )
        for finding in findings:
            found = True
            print(
                f"  {finding.kind}: {name} --seed {options.seed} --first {finding.index} --cases 1"
            )
            print(f"    {case_of(target, options.seed, finding.index)!a:.300}")
            print("    " + finding.detail.replace("\n", "\n    "))
    return int(found)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="fuzz-kernels-") as cache:
        os.environ["BACKPROOF_CACHE_DIR"] = os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = cache
        # Threads do not survive a fork, and their stacks would count against the caps.
        os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
        status = main()
    raise SystemExit(status)
