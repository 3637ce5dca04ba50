"""Decides, from the text alone, which top-level statements are worth running."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom
Assignment = ast.Assign | ast.AnnAssign | ast.AugAssign

# A call is work (training, plotting, files, prompts) when a word of its name is one of these.
# The file's own functions are held to the first set only, since their bodies can be read.
_TRAINING = frozenset(("train", "training", "fit", "sgd", "descent", "optimize", "main", "demo"))
_WORK = _TRAINING | frozenset(
    """
    minimize fmin
    plot show imshow figure subplots savefig plt
    load loadmat loadtxt genfromtxt fromfile read open fetch download urlopen urlretrieve
    save savez savetxt savemat dump write csv mkdir makedirs chdir unlink rmtree h5py mnist
    input getpass parse argv stdin breakpoint exit quit sleep system subprocess ipython
    """.split()  # noqa: SIM905
)
# These only make or fill an object, whatever their words suggest.
_NOT_WORK = re.compile(r"\.load_state_dict$|^(np|numpy|jnp|torch)\.fmin$")
# Calls made for their effect on the imports or the arithmetic.
_SETTING = re.compile(
    r"^sys\.path\.|^os\.environ|config\.update$|\.set_default_\w+$|seed$|^setattr$"
    r"|\.set_float32_matmul_precision$|\.register_\w+$"
)
_ROUNDS = re.compile(r"epoch|iter(?!tools|items|able)|step|batch", re.I)
_MANY_ROUNDS = 100


def top_level(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements of `body`, with those in its conditions and try blocks."""
    for node in body:
        if isinstance(node, ast.If):
            yield from top_level(node.body + node.orelse)
        elif isinstance(node, ast.Try):
            handled = [inner for handler in node.handlers for inner in handler.body]
            yield from top_level(node.body + handled + node.orelse + node.finalbody)
        else:
            yield node


def _evaluated(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run with `node`, which leaves out the functions that it defines."""
    yield node
    if not isinstance(node, Function | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from _evaluated(child)


def _calls(node: ast.AST) -> list[ast.Call]:
    return [inner for inner in _evaluated(node) if isinstance(inner, ast.Call)]


def _dotted(node: ast.AST) -> str:
    """`a.b(x)[0].c` as "a.b.c"."""
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    if isinstance(node, ast.Call | ast.Subscript):
        return _dotted(node.func if isinstance(node, ast.Call) else node.value)
    return node.id if isinstance(node, ast.Name) else ""


def binds(node: ast.AST) -> set[str]:
    """The names that `node` sets in its own scope."""
    if isinstance(node, Definition):
        return {node.name}
    if isinstance(node, Import):
        return {alias.asname or alias.name.partition(".")[0] for alias in node.names}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, ast.comprehension | ast.Lambda):
        return set()
    return {name for child in ast.iter_child_nodes(node) for name in binds(child)}


def reads(node: ast.AST) -> set[str]:
    """The outer names that `node` uses, now or when its functions are called."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    if isinstance(node, Function | ast.Lambda):
        body: list[ast.AST] = [node.body] if isinstance(node, ast.Lambda) else [*node.body]
        local = {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
        local = local.union(*map(binds, body)) - _declared_global(node)
        outer = map(reads, [node.args, *getattr(node, "decorator_list", ())])
        return {name for part in body for name in reads(part) - local}.union(*outer)
    names = {name for child in ast.iter_child_nodes(node) for name in reads(child)}
    return names | binds(node.target) if isinstance(node, ast.AugAssign) else names


def _declared_global(node: ast.AST) -> set[str]:
    return {name for n in ast.walk(node) if isinstance(n, ast.Global) for name in n.names}


def _altered(node: ast.AST) -> set[str]:
    """The names of the objects that `node` may change in place."""
    altered: list[ast.AST] = []
    for inner in _evaluated(node):
        if isinstance(inner, ast.Attribute | ast.Subscript) and not isinstance(inner.ctx, ast.Load):
            altered.append(inner)
        elif isinstance(inner, ast.Expr) and isinstance(inner.value, ast.Call):
            call = inner.value
            if _dotted(call).endswith("_") or _dotted(call) == "setattr":  # as nn.init.zeros_(w)
                altered += call.args[:1]
            if isinstance(call.func, ast.Attribute):
                altered.append(call)
    return {_dotted(target).partition(".")[0] for target in altered}


def is_main_guard(node: ast.stmt) -> bool:
    guards = ("__name__ == '__main__'", "'__main__' == __name__")
    return isinstance(node, ast.If) and ast.unparse(node.test).startswith(guards)


def _repeats(node: ast.AST) -> bool:
    """Whether this is a loop of the kind that trains."""
    if not isinstance(node, ast.For):
        return isinstance(node, ast.While)
    counts = [n.value for n in ast.walk(node.iter) if isinstance(n, ast.Constant)]
    many = any(isinstance(count, int) and count >= _MANY_ROUNDS for count in counts)
    return many or bool(_ROUNDS.search(ast.unparse(node.target) + ast.unparse(node.iter)))


class Selection:
    """The statements that the definitions of one file rest on, and the names in `asked`.

    With `asked` None, every name is wanted: nobody knows what an imported file will be asked for.
    """

    def __init__(self, body: list[ast.stmt], asked: set[str] | None) -> None:
        statements = list(top_level(body))
        self.defined = {node.name for node in statements if isinstance(node, Definition)}
        self._imported = {n for node in statements if isinstance(node, Import) for n in binds(node)}
        self._functions: dict[str, list[Function]] = defaultdict(list)
        for node in (inner for statement in body for inner in ast.walk(statement)):
            if isinstance(node, Function):
                self._functions[node.name].append(node)
            elif isinstance(node, ast.ClassDef):
                methods = (inner for inner in node.body if isinstance(inner, Function))
                self._functions[node.name] += [m for m in methods if m.name == "__init__"]
        tests = (n.test for node in body for n in _evaluated(node) if isinstance(n, ast.If))
        self.wanted = self.defined.union(
            *(map(binds, statements) if asked is None else [asked]), *map(reads, tests)
        )
        self._kept: set[ast.stmt] = set()
        harmless = [node for node in statements if self._is_harmless(node)]
        while new := [node for node in harmless if node not in self._kept and self._serves(node)]:
            self._kept.update(new)
            self.wanted.update(*map(reads, new), *map(binds, new))

    def keeps(self, node: ast.stmt) -> bool:
        return node in self._kept

    def does_work(self, node: ast.AST, seen: set[Function] | None = None) -> bool:
        """Whether `node` trains, plots, prompts or uses files, itself or through its calls."""
        seen = set() if seen is None else seen
        if any(map(_repeats, _evaluated(node))):
            return True
        for call in _calls(node):
            name = _dotted(call)
            words = re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", name)
            signs = _TRAINING if "." not in name and name in self.defined else _WORK
            if signs.intersection(map(str.lower, words)) and not _NOT_WORK.search(name):
                return True
            for function in set(self._callees(call)) - seen:
                seen.add(function)
                if any(self.does_work(inner, seen) for inner in function.body):
                    return True
        return False

    def changes(self, node: ast.stmt) -> set[str]:
        """The names that `node` sets or alters, itself or in the functions that it calls."""
        names = binds(node) | _altered(node)
        for function in (f for call in _calls(node) for f in self._callees(call)):
            inside = {name for inner in function.body for name in _altered(inner)}
            names |= _declared_global(function) | (inside & reads(function))
        # A library's function, called for its effect, does not alter the library.
        return names - self._imported if isinstance(node, ast.Expr | ast.For) else names

    def _callees(self, call: ast.Call) -> list[Function]:
        name = _dotted(call)
        if "." in name and name.partition(".")[0] in self._imported:
            return []
        return self._functions.get(name.rpartition(".")[2], [])

    def _is_harmless(self, node: ast.stmt) -> bool:
        if isinstance(node, Definition | Import):
            return True
        if self.does_work(node) or any(_dotted(call) == "print" for call in _calls(node)):
            return False
        if isinstance(node, ast.For | ast.With):
            return not self._takes_steps(node)
        if isinstance(node, Assignment) and (replaced := binds(node) & self.defined):
            # `cost = cost(X, y)` would put a number in the place of the function.
            return not any(_dotted(call) in replaced for call in _calls(node))
        return isinstance(node, Assignment | ast.Expr)

    def _takes_steps(self, node: ast.stmt) -> bool:
        """Whether a short loop trains, where another might fill a table or add up a series."""
        names = [_dotted(call) for call in _calls(node)]
        steps = (n for n in _evaluated(node) if isinstance(n, Assignment))
        updates = any(isinstance(s, ast.AugAssign) or binds(s) & reads(s) for s in steps)
        computes = (
            any(map(self._callees, _calls(node)))
            or any(isinstance(inner, ast.MatMult) for inner in _evaluated(node))
            or any(name.endswith((".dot", ".matmul")) for name in names)
        )
        return (updates and computes) or any(n.endswith((".step", ".backward")) for n in names)

    def _serves(self, node: ast.stmt) -> bool:
        if isinstance(node, Definition | Import) or self.changes(node) & self.wanted:
            return True
        if isinstance(node, ast.Expr):
            return bool(_SETTING.search(_dotted(node.value)))
        if not isinstance(node, Assignment) or node.value is None:
            return False
        if _altered(node) & self._imported:  # as os.environ["JAX_ENABLE_X64"] = "1"
            return not _altered(node) & {"plt", "matplotlib", "mpl"}
        return self._may_be_code(node.value)

    def _may_be_code(self, value: ast.expr) -> bool:
        """Whether the value could be the code to check: an alias, a wrapped function, a model."""
        if isinstance(value, ast.Tuple):
            return all(map(self._may_be_code, value.elts))
        if not isinstance(value, ast.Call):
            known = _dotted(value).partition(".")[0] in self.defined | self._imported
            return isinstance(value, ast.Lambda) or known
        inner = (n for f in self._callees(value) for part in f.body for n in ast.walk(part))
        return (
            any(part[:1].isupper() for part in _dotted(value).split(".")[-2:])
            or any(isinstance(n, Function | ast.Lambda) for n in inner)
            or any(self._wraps(argument) for argument in value.args[:1])
        )

    def _wraps(self, argument: ast.expr) -> bool:
        if isinstance(argument, ast.Call):
            return any(map(self._wraps, argument.args[:1]))
        return isinstance(argument, ast.Lambda) or _dotted(argument) in self.defined
