"""Reads a formula in index notation. Like an expression, it is parsed and never run."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from derivations.errors import InputError
from derivations.process_state import warnings_ignored
from derivations.syntax import quoted

MAX_LENGTH = 4000
CONSTANTS = ("pi", "e", "inf")
_EXAMPLE = "y[n,d] = x[n,d] * weight[d]"


@dataclass(frozen=True)
class Formula:
    text: str
    numbers: tuple[tuple[str, float], ...] = ()  # the values of its options

    @cached_property
    def statements(self) -> list[ast.stmt]:
        if len(self.text) > MAX_LENGTH:
            raise InputError(f"The formula is longer than {MAX_LENGTH} characters; shorten it.")
        if "^" in self.text:
            raise InputError("Write a power in a formula as a**b, not a^b.")
        lines = [line.strip() for line in self.text.strip().splitlines()]
        try:
            with warnings_ignored():
                body = ast.parse("\n".join(lines)).body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line = getattr(error, "text", None) or self.text
            reason = getattr(error, "msg", "it is malformed")
            raise InputError(
                f"Cannot read {quoted(line.strip())} in the formula ({reason}). Write lines such "
                f"as {_EXAMPLE}."
            ) from None
        if not any(isinstance(statement, ast.Assign) for statement in body):
            raise InputError(f"The formula defines nothing. Write lines such as {_EXAMPLE}.")
        return body

    def error(self, statement: ast.stmt, reason: object) -> InputError:
        line = self.text.strip().splitlines()[statement.lineno - 1].strip()
        return InputError(f"Cannot read {quoted(line)} in the formula. {reason}")

    @cached_property
    def _nodes(self) -> list[ast.expr]:
        return [node for statement in self.statements for node in in_reading_order(statement)]

    @cached_property
    def indices(self) -> set[str]:
        """The names that stand for positions."""
        tensors = {name_of(node) for node in self._nodes if isinstance(node, ast.Subscript)}
        inside = {
            name.id
            for node in self._nodes
            if isinstance(node, ast.Subscript)
            for name in ast.walk(node.slice)
            if isinstance(name, ast.Name)
        }
        ranges = {name for statement in self.statements if (name := range_target(statement))}
        return (inside | ranges) - tensors - self._called - set(dict(self.numbers))

    @cached_property
    def _called(self) -> set[str]:
        return {name_of(node.func) for node in self._nodes if isinstance(node, ast.Call)}

    @cached_property
    def inputs(self) -> Mapping[str, tuple[ast.expr, ...]]:
        """The tensors that it reads and does not define, in order, with their first subscripts."""
        names = [node for node in self._nodes if isinstance(node, ast.Name | ast.Subscript)]
        defined = {name_of(node) for node in names if isinstance(node.ctx, ast.Store)}
        others = {*self.indices, *self._called, *CONSTANTS, *dict(self.numbers)}
        found: dict[str, tuple[ast.expr, ...]] = {}
        for node in names:
            name = name_of(node)
            if name not in defined and (isinstance(node, ast.Subscript) or name not in others):
                found.setdefault(name, subscripts(node))
        return found

    @cached_property
    def words(self) -> set[str]:
        return {node.id for node in self._nodes if isinstance(node, ast.Name)}

    def batch_rank(self, ranks: Mapping[str, int]) -> int:
        """How many axes `...` stands for, where the inputs have these ranks."""
        for name, entries in self.inputs.items():
            if any(map(is_ellipsis, entries)):
                return max(ranks[name] - len(entries) + 1, 0)
        return 0


def in_reading_order(tree: ast.AST) -> Iterator[ast.expr]:
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.expr))
    return iter(sorted(nodes, key=lambda node: (node.lineno, node.col_offset)))


def name_of(node: ast.expr) -> str:
    """The name of `x` or `x[...]`. Anything else has none."""
    inner = node.value if isinstance(node, ast.Subscript) else node
    return inner.id if isinstance(inner, ast.Name) else ""


def subscripts(node: ast.expr) -> tuple[ast.expr, ...]:
    return elements(node.slice) if isinstance(node, ast.Subscript) else ()


def elements(node: ast.expr) -> tuple[ast.expr, ...]:
    return tuple(node.elts) if isinstance(node, ast.Tuple) else (node,)


def is_ellipsis(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is Ellipsis


def range_target(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign([ast.Name(name)], ast.Call(ast.Name("range"))):
            return name
    return None
