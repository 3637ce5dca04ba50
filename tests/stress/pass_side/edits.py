"""The slips that may be made at one node of a network's source, by kind."""

import ast
import re
from copy import copy

from tests.stress.mutation.operators import replacements

_REDUCTIONS = ("sum", "mean", "max", "trace")
_PENALTY_NAMES = ("reg", "lambd", "lmbda", "lambda_", "Lambda", "reg_lambda", "lmd", "alpha")


def _with(node, **fields):
    changed = copy(node)
    vars(changed).update(fields)
    return changed


def _expression(template, node):
    return ast.parse(template.format(f"({ast.unparse(node)})"), mode="eval").body


def _called(node):
    """The name of the function or method, if the node is a call."""
    match node:
        case ast.Call(ast.Attribute(_, name) | ast.Name(name)):
            return name
    return None


def _operands(call):
    """The arguments of `np.f(a, b)` or `f(a, b)`, and the same list for `a.f(b)`."""
    match call.func:
        case ast.Attribute(ast.Name("np")) | ast.Name():
            return call.args
    return [call.func.value, *call.args]


def transposes(node, function):
    match node:
        case ast.Attribute(value, "T"):
            yield value
        case ast.BinOp(left, ast.MatMult(), right):
            yield _with(node, left=right, right=left)
            yield _with(node, left=_expression("{}.T", left))
            yield _with(node, right=_expression("{}.T", right))
            yield _expression("{}.T", node)
        case ast.Call() if _called(node) in ("dot", "outer"):
            left, right = map(ast.unparse, _operands(node))
            for arguments in (f"{right}, {left}", f"({left}).T, {right}", f"{left}, ({right}).T"):
                yield ast.parse(f"np.{_called(node)}({arguments})", mode="eval").body
            yield _expression("{}.T", node)
        case ast.Assign([ast.Name() | ast.Subscript()], ast.BinOp() as value):
            yield _with(node, value=_expression("{}.T", value))
        case ast.Constant("F"):
            yield ast.Constant("C")
        case ast.Constant(str(subscripts)) if "->" in subscripts:
            for pair in re.finditer(r"\w\w", subscripts):
                before, after = subscripts[: pair.start()], subscripts[pair.end() :]
                yield ast.Constant(before + pair[0][::-1] + after)


def axes(node, function):
    match node:
        case ast.keyword("axis", value):
            for axis in (0, 1, -1, None):
                if axis != ast.literal_eval(value):
                    yield _with(node, value=ast.Constant(axis))
        case ast.Subscript(ast.Attribute(_, "shape"), ast.Constant(axis)):
            yield _with(node, slice=ast.Constant(1 - axis))
        case ast.Subscript(_, ast.Tuple(indexes) as index):
            yield _with(node, slice=_with(index, elts=indexes[::-1]))
        case ast.Call(ast.Name("len"), [argument]):
            yield _expression("{}.shape[-1]", argument)
        case ast.Call(_, [ast.Constant(0)]) if _called(node) in _REDUCTIONS:
            yield _with(node, args=[ast.Constant(1)])
        case ast.Call(_, _, keywords):
            for keyword in keywords:
                if keyword.arg in ("axis", "keepdims"):
                    yield _with(node, keywords=[k for k in keywords if k is not keyword])
            if _called(node) in ("sum", "mean") and not keywords and len(_operands(node)) == 1:
                for axis in (0, 1):
                    yield _with(node, keywords=[ast.keyword("axis", ast.Constant(axis))])


def sums(node, function):
    name = _called(node)
    if name in _REDUCTIONS:
        yield _operands(node)[0]
    if name in ("sum", "mean") and isinstance(node.func, ast.Attribute):
        for other in ("sum", "mean", "max"):
            if other != name:
                yield _with(node, func=_with(node.func, attr=other))
    if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add):
        yield ast.Assign([node.target], node.value, lineno=node.lineno)


def names(node, function):
    """One variable, attribute or key in the place of another from the same function."""
    match node:
        case ast.Name(name, ast.Load()):
            known = {argument.arg for argument in function.args.args} - {"self"}
            for other in ast.walk(function):
                if isinstance(other, ast.Name) and isinstance(other.ctx, ast.Store):
                    known |= {other.id} if other.lineno < node.lineno else set()
            if name in known:
                yield from (ast.Name(other) for other in sorted(known - {name}))
        case ast.Attribute(ast.Name("self"), name):
            for other in ast.walk(function):
                match other:
                    case ast.Attribute(ast.Name("self"), attribute) if attribute != name:
                        yield _with(node, attr=attribute)
        case ast.Constant("W1" | "W2" | "b1" | "b2" as key):
            yield ast.Constant(key.translate(str.maketrans("12", "21")))
            yield ast.Constant(key.translate(str.maketrans("Wb", "bW")))


def raises(node, function):
    """A function that is unfinished, or that breaks just before its last statement."""
    if node is function:
        for stub in ("raise NotImplementedError", "pass"):
            yield _with(node, body=ast.parse(stub).body)
        for slip in ("raise ValueError('shapes differ')", "assert False", "print(undefined)"):
            yield _with(node, body=[*node.body[:-1], *ast.parse(slip).body, node.body[-1]])


def operators(node, function):
    return replacements(node)


def small_faults(node, function):
    """A result that is off by far less than a plain slip, and far more than rounding."""
    if isinstance(node, ast.Assign | ast.AugAssign) and isinstance(node.value, ast.BinOp):
        for template in ("{} * 1.001", "{} + 0.001", "{} * 1.000001"):
            yield _with(node, value=_expression(template, node.value))


def variants(node, function):
    """Changes that are often meant: a guarded logarithm, float32 inside, another penalty."""
    match node:
        case ast.Call(_, [argument]) if _called(node) == "log":
            for template in ("{} + 1e-12", "{} + 0.0001", "{} + 0.1"):
                yield _with(node, args=[_expression(template, argument)])
        case ast.Assign([ast.Name()], ast.BinOp() as value):
            yield _with(node, value=_expression("np.float32({})", value))
        case ast.FunctionDef() if node is function:
            for name in (a.arg for a in node.args.args if a.arg in _PENALTY_NAMES):
                for factor in (2, 0.5, 0):
                    scaling = ast.parse(f"{name} = {factor} * {name}").body
                    yield _with(node, body=[*scaling, *node.body])


EDITS = {
    "transpose": transposes,
    "axis": axes,
    "sum": sums,
    "name": names,
    "raise": raises,
    "operator": operators,
    "small fault": small_faults,
    "variant": variants,
}
