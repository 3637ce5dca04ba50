"""Every slip that can be made on one line of a program's backward pass or update step."""

import ast
from copy import copy, deepcopy
from dataclasses import dataclass

from tests.stress.lines.programs import Program
from tests.stress.mutation.operators import replacements
from tests.stress.pass_side import edits as network_edits


@dataclass(frozen=True)
class Mutant:
    program: Program
    line: int
    kind: str
    text: str  # of the changed line

    @property
    def source(self):
        lines = self.program.source.splitlines()
        lines[self.line - 1] = self.text
        return "\n".join(lines) + "\n"

    @property
    def original_text(self):
        return self.program.source.splitlines()[self.line - 1]


@dataclass(frozen=True)
class Scope:
    """What could be written by mistake in the place of a variable, an attribute or a key."""

    names: list[str]
    attributes: list[str]
    keys: list[str]


def _with(node, **fields):
    changed = copy(node)
    vars(changed).update(fields)
    return changed


def _operators(node, scope):
    match node:
        case ast.BinOp(op=ast.Add() | ast.Sub()) | ast.AugAssign(op=ast.Add() | ast.Sub()):
            yield _with(node, op=ast.Mult())
        case ast.BinOp(op=ast.Mult()):
            yield from (_with(node, op=operator) for operator in (ast.Add(), ast.Div()))
        case ast.BinOp() | ast.AugAssign():
            yield _with(node, op=ast.Mult())


def _drops(node, scope):
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            yield from (left, right)
        case ast.BinOp(left, ast.Div() | ast.Pow()):
            yield left
        case ast.Call(ast.Attribute(_, "multiply"), factors):
            yield from factors
        case ast.Call(ast.Name("reversed"), [argument]):
            yield argument


def _signs(node, scope):
    match node:
        case ast.UnaryOp(ast.USub(), operand):
            yield operand
        case ast.BinOp(op=ast.Add()) | ast.AugAssign(op=ast.Add()):
            yield _with(node, op=ast.Sub())
        case ast.BinOp(left, ast.Sub(), right):
            yield from (_with(node, op=ast.Add()), _with(node, left=right, right=left))
        case ast.AugAssign(op=ast.Sub()):
            yield _with(node, op=ast.Add())
        case ast.Assign(_, value) | ast.Return(value) if isinstance(value, ast.BinOp | ast.Call):
            yield _with(node, value=ast.UnaryOp(ast.USub(), value))


def _variables(node, scope):
    match node:
        case ast.Name(name, ast.Load()) if name in scope.names:
            yield from map(ast.Name, scope.names)
        case ast.Attribute(ast.Name(), name, ast.Load()) if name in scope.attributes:
            yield from (_with(node, attr=other) for other in scope.attributes)
        case ast.Subscript(_, ast.Constant(str()), ast.Load()):
            yield from (_with(node, slice=ast.Constant(key)) for key in scope.keys)


def _transposes(node, scope):
    match node:
        case ast.Attribute(value, "T") | ast.Call(ast.Attribute(value, "t"), []):
            yield value
        case ast.Call(ast.Attribute(_, "outer"), factors):
            yield _with(node, args=factors[::-1])
        case ast.Subscript(ast.Subscript(value, ast.Name() as row), ast.Name() as column):
            yield ast.Subscript(ast.Subscript(value, column), row)


def _assignments(node, scope):
    if isinstance(node, ast.AugAssign):
        yield ast.Assign([node.target], node.value, lineno=node.lineno)


def _means(node, scope):
    if isinstance(node, ast.Attribute) and node.attr in ("sum", "mean"):
        yield _with(node, attr="mean" if node.attr == "sum" else "sum")


def _constants(node, scope):
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        yield from replacements(node)


def _comparisons(node, scope):
    if isinstance(node, ast.Compare):
        yield from replacements(node)


def _indexes(node, scope):
    for new in network_edits.axes(node, None):
        if ast.unparse(new) != "axis=None":  # the same fault as the edit that drops the axis
            yield new
    match node:
        case ast.Subscript(_, ast.Name() as index):
            for operator in (ast.Add(), ast.Sub()):
                yield _with(node, slice=ast.BinOp(index, operator, ast.Constant(1)))
        case ast.Slice(ast.Constant(1), None):
            yield ast.Slice(upper=ast.Constant(-1))


EDITS = {
    "operator": _operators,
    "dropped": _drops,
    "sign": _signs,
    "variable": _variables,
    "transpose": _transposes,
    "assignment": _assignments,
    "sum or mean": _means,
    "constant": _constants,
    "comparison": _comparisons,
    "axis or index": _indexes,
}


def _innermost(tree, kind, line):
    around = [n for n in ast.walk(tree) if isinstance(n, kind) and n.lineno <= line <= n.end_lineno]
    return around[-1] if around else tree


def _scope(tree, line):
    names, attributes, keys = set(), set(), set()
    for node in ast.walk(_innermost(tree, ast.FunctionDef, line)):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) if node.lineno <= line:
                names.add(name)
    for node in ast.walk(_innermost(tree, ast.ClassDef, line)):
        match node:
            case ast.Attribute(_, name, ast.Store()):
                attributes.add(name)
            case ast.Subscript(_, ast.Constant(str(key))):
                keys.add(key)
    # A function can also read the module's variables, such as a script's weights.
    for statement in tree.body:
        if isinstance(statement, ast.Assign) and statement.lineno < line:
            parts = (part for target in statement.targets for part in ast.walk(target))
            names.update(part.id for part in parts if isinstance(part, ast.Name))
    return Scope(sorted(names - {"self", "_"}), sorted(attributes), sorted(keys))


def _editable(tree):
    """The simple statements, and the expression in the header of each `for` and `if`."""
    for node in ast.walk(tree):
        match node:
            case ast.For(iter=header) | ast.If(test=header):
                yield header
            case ast.Assign() | ast.AugAssign() | ast.Return() | ast.Expr(ast.Call()):
                yield node


def all_mutants(program):
    """Each distinct edit, whether or not the result runs or is faulty."""
    tree, allowed = ast.parse(program.source), program.lines(program.backward)
    found = {}
    for part in _editable(tree):
        if part.lineno not in allowed or part.end_lineno != part.lineno:
            continue
        line, scope = program.source.splitlines()[part.lineno - 1], _scope(tree, part.lineno)
        unchanged = ast.unparse(part)
        for kind, edit in EDITS.items():
            for node in ast.walk(part):
                for new in edit(node, scope):
                    # The memo makes deepcopy put `new` where `node` was.
                    code = ast.unparse(deepcopy(part, {id(node): new}))
                    if code != unchanged:
                        text = line[: part.col_offset] + code + line[part.end_col_offset :]
                        mutant = Mutant(program, part.lineno, kind, text)
                        found.setdefault((part.lineno, text), mutant)
    return list(found.values())
