"""Draw faulty mutants, evenly over the programs and, as far as each allows, the kinds of edit."""

import random
from itertools import islice

from tests.stress.lines import truth
from tests.stress.lines.edits import EDITS, all_mutants


def _in_turns(iterators):
    """One item from each iterator in turn, until all have ended."""
    waiting = list(iterators)
    while waiting:
        iterator = waiting.pop(0)
        if (item := next(iterator, None)) is not None:
            yield item
            waiting.append(iterator)


def _faults(program, seed):
    rng = random.Random(f"{seed} {program.file}")
    by_kind = {kind: [] for kind in rng.sample(list(EDITS), len(EDITS))}
    mutants = all_mutants(program)
    for mutant in rng.sample(mutants, len(mutants)):
        by_kind[mutant.kind].append(mutant)
    yield from _in_turns(
        (m for m in group if truth.classify(m) == truth.FAULTY) for group in by_kind.values()
    )


def plant(programs, count, seed):
    """A larger count with the same seed begins with the same mutants."""
    return list(islice(_in_turns(_faults(program, seed) for program in programs), count))
