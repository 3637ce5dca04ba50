"""Every mutant of a source file, each with a key that does not depend on its line."""

import ast
import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.stress.mutation.areas import Area, matching
from tests.stress.mutation.operators import replacements

_UNMUTATED_FIELDS = {"annotation", "returns", "decorator_list", "exc", "cause", "msg"}
_MESSAGE_FUNCTIONS = {"__str__", "_short", "progress"}
_PLACEHOLDER = "PLACEHOLDER_"

Step = tuple[str, int | None]


@dataclass(frozen=True)
class Mutant:
    key: str
    path: str
    scope: str
    line: int  # where its statement starts
    change: str
    context: str  # the code around a changed constant
    route: tuple[Step, ...]  # from the module down to the node
    replacement: ast.AST

    def __str__(self) -> str:
        return f"{self.key} {self.path}:{self.line} {self.scope}: {self.change}{self.context}"

    def applied_to(self, source: str) -> str:
        tree = parent = _parse(source, self.path)
        *above, (field, index) = self.route
        for name, position in above:
            parent = getattr(parent, name) if position is None else getattr(parent, name)[position]
        if index is None:
            setattr(parent, field, self.replacement)
        else:
            getattr(parent, field)[index] = self.replacement
        text = re.sub(rf"(?m)^ +(?={_PLACEHOLDER}\w+$)", "", ast.unparse(tree))
        return text.replace(_PLACEHOLDER, "$") + "\n"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


def mutants_of(source: str, path: str) -> Iterator[Mutant]:
    seen: Counter[tuple[str, ...]] = Counter()
    # The generator's f-strings are its product. Anywhere else they are messages.
    prints_code = "codegen" in path

    def visit(
        node: ast.AST, route: tuple[Step, ...], scope: str, statement: ast.stmt, parent: ast.AST
    ) -> Iterator[Mutant]:
        if _is_inert(node) or (isinstance(node, ast.JoinedStr) and not prints_code):
            return
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            scope = f"{scope}.{node.name}".lstrip(".")
        if isinstance(node, ast.stmt):
            statement = node
        for new in replacements(node):
            change = f"{_heading(node)} -> {_heading(new)}"
            identity = path, scope, _heading(statement), change
            seen[identity] += 1
            key = digest(*identity, seen[identity])
            context = f" in {_heading(parent)[:60]}" if isinstance(node, ast.Constant) else ""
            yield Mutant(key, path, scope, statement.lineno, change, context, route, new)
        for field, value in ast.iter_fields(node):
            children = enumerate(value) if isinstance(value, list) else [(None, value)]
            for index, child in children:
                if isinstance(child, ast.AST) and field not in _UNMUTATED_FIELDS:
                    yield from visit(child, (*route, (field, index)), scope, statement, node)

    for index, statement in enumerate(_parse(source, path).body):
        yield from visit(statement, (("body", index),), "", statement, statement)


def population(root: Path, area: Area) -> list[Mutant]:
    paths = matching(root, area.sources)
    return [each for path in paths for each in mutants_of((root / path).read_text(), path)]


def sample(mutants: list[Mutant], area: Area, seed: int) -> list[Mutant]:
    """Drawn by the hash of the key, so that an edit elsewhere leaves the draw much as it was."""
    shuffled = sorted(mutants, key=lambda mutant: digest(seed, mutant.key))
    whole = [mutant for mutant in shuffled if mutant.path in area.whole]
    return whole + [mutant for mutant in shuffled if mutant.path not in area.whole][: area.sample]


def _parse(source: str, path: str) -> ast.Module:
    if path.endswith(".in"):  # a placeholder that starts a line stands for a function's statements
        source = re.sub(r"(?m)^\$", "    $", source).replace("$", _PLACEHOLDER)
    return ast.parse(source)


def _heading(node: ast.AST) -> str:
    return ast.unparse(node).partition("\n")[0].replace(_PLACEHOLDER, "$")


def _is_inert(node: ast.AST) -> bool:
    """Docstrings, messages, placeholders for statements, and `strict=` of zip."""
    match node:
        case ast.Expr(ast.Constant() | ast.Name()) | ast.keyword("strict"):
            return True
        case ast.FunctionDef(name) | ast.Expr(ast.Call(ast.Name(name))):
            return name in _MESSAGE_FUNCTIONS
    return False
