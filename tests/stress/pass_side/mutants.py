"""One fixed, shuffled sequence of distinct mutants of the corpus's right files."""

import ast
import difflib
import itertools
import random
from dataclasses import dataclass
from functools import cache

from tests.stress.pass_side.drivers import CORPUS, DRIVERS
from tests.stress.pass_side.edits import EDITS

RENAME, RENAMED_FAULT = "rename", "fault, renamed"
KINDS = (*EDITS, RENAME, RENAMED_FAULT)
# The kinds take turns, lest the thousands of swapped names crowd out the rest.
_TURNS = (*KINDS, "name", "operator", RENAMED_FAULT)
# Some say nothing, and some suggest another job than the function has.
_NEW_NAMES = ("f", "run", "_inner", "calcular", "train_step", "evaluate", "check_net", "score")


@dataclass(frozen=True)
class Mutant:
    file: str  # below tests/corpus
    kind: str
    source: str
    renamed: dict[str, str]  # the new name of each function that has one

    @property
    def diff(self):
        old, new = original(self.file).splitlines(), self.source.splitlines()
        lines = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
        return "\n".join(line for line in lines if not line.startswith("@@"))


@cache
def original(file):
    """As a mutant is printed, so that the two differ only by the edit."""
    return ast.unparse(ast.parse((CORPUS / file).read_text()))


def _places(node, function=None):
    """Each node within a function, with its parent, its field, its position and that function."""
    for field, value in ast.iter_fields(node):
        for position, child in enumerate(value) if isinstance(value, list) else [(None, value)]:
            if isinstance(child, ast.AST):
                inside = child if isinstance(child, ast.FunctionDef) else function
                if inside:
                    yield child, node, field, position, inside
                yield from _places(child, inside)


@dataclass(frozen=True)
class _Edit:
    file: str
    tree: ast.Module
    function: str
    parent: ast.AST
    field: str
    position: int | None
    replacement: ast.AST

    def source(self):
        old, new = getattr(self.parent, self.field), self.replacement
        if self.position is not None:
            new = [*old[: self.position], new, *old[self.position + 1 :]]
        setattr(self.parent, self.field, new)
        source = ast.unparse(self.tree)
        setattr(self.parent, self.field, old)
        return source


def _edits():
    found = {kind: [] for kind in EDITS}
    for file in DRIVERS:
        tree = ast.parse(original(file))
        for node, *place, function in _places(tree):
            for kind, edit in EDITS.items():
                for new in edit(node, function):
                    found[kind].append(_Edit(file, tree, function.name, *place, new))
    return found


def _functions(source):
    defined = (n.name for n in ast.walk(ast.parse(source)) if isinstance(n, ast.FunctionDef))
    return sorted(set(defined) - {"__init__"})


def rename(source, new_names):
    """Functions and methods get new names, wherever they are used."""
    tree = ast.parse(source)
    classes = (node for node in tree.body if isinstance(node, ast.ClassDef))
    methods = {n.name for c in classes for n in c.body if isinstance(n, ast.FunctionDef)}
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) if name in new_names:
                node.name = new_names[name]
            case ast.Attribute(_, name) if name in new_names and name in methods:
                node.attr = new_names[name]
            case ast.Name(name) if name in new_names and name not in methods:
                node.id = new_names[name]
    return ast.unparse(tree)


def _renamings(file):
    """Each function alone under each new name, and then all of them at once."""
    functions = _functions(original(file))
    unused = [name for name in _NEW_NAMES if name not in _words(original(file))]
    alone = [{old: new} for old in functions for new in unused]
    return [*alone, {old: f"part{i}" for i, old in enumerate(functions)}]


def _words(source):
    nodes = ast.walk(ast.parse(source))
    return {getattr(node, field, None) for node in nodes for field in ("id", "name", "attr", "arg")}


def _shuffled(items, kind):
    return random.Random(kind).sample(items, len(items))


def _edited(edits, kind):
    for edit in _shuffled(edits, kind):
        yield Mutant(edit.file, kind, edit.source(), {})


def _renamed(renamings):
    pairs = [(file, names) for file in DRIVERS for names in renamings[file]]
    for file, names in _shuffled(pairs, RENAME):
        yield Mutant(file, RENAME, rename(original(file), names), names)


def _renamed_faults(edits, renamings):
    """The function with the fault is renamed, so that its name cannot be what finds it."""
    rng = random.Random(RENAMED_FAULT)
    while True:
        edit = rng.choice(edits[rng.choice(("transpose", "axis", "sum", "raise", "operator"))])
        if covering := [names for names in renamings[edit.file] if edit.function in names]:
            names = rng.choice(covering)
            yield Mutant(edit.file, RENAMED_FAULT, rename(edit.source(), names), names)


def _compiles(source):
    try:
        ast.parse(source)
    except SyntaxError:
        return False
    return True


def sequence():
    """Mutant 0, 1, 2 and so on, until the edits of one node run out."""
    edits = _edits()
    renamings = {file: _renamings(file) for file in DRIVERS}
    streams = {kind: _edited(edits[kind], kind) for kind in EDITS}
    streams |= {RENAME: _renamed(renamings), RENAMED_FAULT: _renamed_faults(edits, renamings)}
    seen = {original(file) for file in DRIVERS}
    for kind in itertools.cycle(_TURNS):
        fresh = (m for m in streams.get(kind, ()) if m.source not in seen and _compiles(m.source))
        if mutant := next(fresh, None):
            seen.add(mutant.source)
            yield mutant
        else:
            streams.pop(kind, None)
        if not streams.keys() & EDITS:
            return
