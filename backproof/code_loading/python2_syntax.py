"""Rewrites Python 2's syntax as Python 3's, with every statement on the line where it was.

fissix gives the parser. Its fixers are not used: they add lines, and importing them writes a cache.
"""

import ast
import re
from functools import cache
from pathlib import Path
from typing import Any

import fissix
from fissix import pytree
from fissix.pgen2 import driver, parse, pgen, token, tokenize

from derivations.process_state import warnings_ignored


def parse_python2(text: str, filename: str) -> ast.Module:
    """Raises SyntaxError if `text` is not Python 2."""
    try:
        tree = _tree(text, print_statement=True)
    except SyntaxError as first:
        try:  # as after `from __future__ import print_function`, which may be in another cell
            tree = _tree(text, print_statement=False)
        except SyntaxError as second:
            raise max(first, second, key=lambda error: error.lineno or 0) from None
    patterns = _name_tuple_parameters(tree)
    for node in list(tree.post_order()):
        if node.children:
            _respell_statement(node)
        else:
            _respell_token(node)
    with warnings_ignored():
        try:
            module = ast.parse(str(tree), filename)
        except IndentationError:
            _expand_tabs(tree)  # only if need be, since it moves columns
            module = ast.parse(str(tree), filename)
    _unpack_tuple_parameters(module, patterns)
    return module


@cache
def _grammar(print_statement: bool) -> Any:
    if print_statement:
        return pgen.generate_grammar(Path(fissix.__file__).with_name("Grammar.txt"))
    grammar = _grammar(True).copy()
    del grammar.keywords["print"]
    return grammar


def _tree(text: str, print_statement: bool) -> Any:
    try:
        return driver.Driver(_grammar(print_statement), pytree.convert).parse_string(text)
    except parse.ParseError as error:
        raise SyntaxError("invalid syntax", (None, error.context[1][0], None, None)) from None
    except (tokenize.TokenError, KeyError, AssertionError):  # it cannot be tokenised
        raise SyntaxError("invalid syntax") from None


def _kind(node: Any) -> str | None:
    """The name of the grammar's rule for `node`. None for a token."""
    kind: str | None = _grammar(True).number2symbol.get(node.type)
    return kind


def _enclose(first: Any, last: Any, opening: str, closing: str) -> None:
    next(first.leaves()).value = opening + next(first.leaves()).value
    list(last.leaves())[-1].value += closing


def _respell_token(leaf: Any) -> None:
    if leaf.type == token.NOTEQUAL:
        leaf.value = "!="
    elif leaf.type == token.NUMBER:
        leaf.value = re.sub(r"^0(?=\d+$)", "0o", leaf.value.rstrip("lL"))
    elif leaf.type == token.STRING:
        leaf.value = re.sub(r"^[uU](?=[rR])", "", leaf.value)


def _respell_statement(node: Any) -> None:
    parts = node.children
    match _kind(node):
        case "print_stmt":
            _respell_print(parts)
        case "exec_stmt":
            if len(parts) > 2:
                parts[2].value = ","
            _call(parts[0], parts[1], parts[-1])
        case "except_clause" if len(parts) == 4 and parts[2].type == token.COMMA:
            parts[2].value = " as "
        case "raise_stmt" if len(parts) > 2 and parts[2].type == token.COMMA:
            parts[2].value = "("
            if len(parts) > 4:
                parts[4].value = ").with_traceback("
            _enclose(parts[-1], parts[-1], "", ")")
        case "atom" if parts[0].type == token.BACKQUOTE:
            parts[0].value, parts[-1].value = "(repr((", ")))"
        case "testlist_safe":  # as in [x for x in 1, 2]
            _enclose(node, node, "(", ")")


def _call(keyword: Any, first: Any, last: Any, extra: str = "") -> None:
    """The bracket takes the place of the space after the keyword, so no column moves."""
    keyword.value += "("
    first.prefix = first.prefix.removeprefix(" ")
    _enclose(last, last, "", f"{extra})")


def _respell_print(parts: list[Any]) -> None:
    extra = ' end=" "' if parts[-1].type == token.COMMA else ""
    if parts[1].type == token.RIGHTSHIFT:
        # A keyword may come before starred arguments, so the file can stay where it is.
        parts[1].value = "file="
        if len(parts) > 3:
            parts[3].value = ",*["
            extra = f"],{extra}"
    _call(parts[0], parts[1], parts[-1], extra)


def _expand_tabs(tree: Any) -> None:
    """To Python 2, a tab reaches the next multiple of 8 columns."""
    for leaf in tree.leaves():
        leaf.prefix = leaf.prefix.expandtabs(8)
        if leaf.type == token.INDENT:
            leaf.value = leaf.value.expandtabs(8)


def _name_tuple_parameters(tree: Any) -> dict[str, str]:
    """Turn `def f((a, b))` into `def f(a_b)`. Returns the text of the tuple for each new name."""
    patterns: dict[str, str] = {}
    tuples = [node for node in tree.pre_order() if _kind(node) in ("tfpdef", "vfpdef")]
    for node in tuples:
        leaves = list(node.leaves())
        names = [leaf.value for leaf in leaves if leaf.type == token.NAME]
        if not names:  # it lay inside another tuple
            continue
        name = "_".join(names)
        while name in tree.used_names or name in patterns:
            name += "_"
        patterns[name] = "".join(leaf.value for leaf in leaves)
        for leaf in leaves:
            leaf.type, leaf.value = token.OP, " " * len(leaf.value)
            leaf.prefix = re.sub(r"(?:#.*|\\)?\n", "\\\\\n", leaf.prefix)
        leaves[0].value = f" {name}"
    return patterns


def _unpack_tuple_parameters(module: ast.Module, patterns: dict[str, str]) -> None:
    for function in list(ast.walk(module)):
        if not isinstance(function, ast.FunctionDef | ast.Lambda):
            continue
        for parameter in (p for p in function.args.args if p.arg in patterns):
            name, pattern = parameter.arg, patterns[parameter.arg]
            is_lambda = isinstance(function, ast.Lambda)
            text = f"[0 for {pattern} in [{name}]][0]" if is_lambda else f"{pattern} = {name}"
            unpacking: Any = ast.parse(text).body[0]
            for node in ast.walk(unpacking):
                ast.copy_location(node, parameter)
            if isinstance(function, ast.Lambda):
                unpacking.value.value.elt = function.body
                function.body = unpacking.value
            else:
                function.body.insert(int(ast.get_docstring(function) is not None), unpacking)
