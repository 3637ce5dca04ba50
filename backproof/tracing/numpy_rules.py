"""NumPy's functions as graphs."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from backproof.tracing import rules
from derivations.graph import build
from derivations.graph.nodes import Node, as_node

_RENAMED = {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "power": "pow",
    "float_power": "pow",
    "negative": "neg",
    "positive": "identity",
    "conjugate": "identity",
    "absolute": "abs",
    "fabs": "abs",
    "fmax": "maximum",
    "fmin": "minimum",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
    "equal": "eq",
    "not_equal": "ne",
    "expit": "sigmoid",
    "log_expit": "log_sigmoid",
    "invert": "not",
    **{
        f"{kind}_{name}": name
        for kind in ("logical", "bitwise")
        for name in ("and", "or", "xor", "not")
    },
}
ROUNDINGS = {"floor": "floor", "ceil": "ceil", "trunc": "trunc", "rint": "round"}
REDUCTIONS: dict[str, Callable[..., Node]] = {
    "add": build.total,
    "mul": build.product,
    "maximum": build.largest,
    "minimum": build.smallest,
    "logaddexp": build.logsumexp,
    "or": lambda x, axes: build.largest(rules.truth(x), axes),
    "and": lambda x, axes: build.smallest(rules.truth(x), axes),
}


def scalar_name(ufunc: np.ufunc) -> str:
    return _RENAMED.get(ufunc.__name__, ufunc.__name__.replace("arc", "a"))


def _dot(a: Node, b: Node) -> Node:
    if not (a.rank and b.rank):
        return a * b
    return rules.tensordot(a, b, ([-1], [-min(b.rank, 2)]))


def _tensordot(a: Node, b: Node, axes: Any = 2) -> Node:
    if isinstance(axes, int):
        return rules.tensordot(a, b, (range(-axes, 0), range(axes)))
    return rules.tensordot(a, b, [np.ravel(each).tolist() for each in axes])


def _einsum(subscripts: str, *operands: Node, optimize: Any = False) -> Node:
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    terms = []
    for text, node in zip(given.split(","), operands, strict=True):
        before, dots, after = text.partition("...")
        batch = range(len(before) + len(after) - node.rank, 0) if dots else ()
        terms.append((node, [*before, *batch, *after]))
    labels = [label for _, each in terms for label in each]
    if not arrow:
        wanted = "..." + "".join(sorted(k for k in set(given) if labels.count(k) == 1))
    before, dots, after = wanted.partition("...")
    batch = range(min((k for k in labels if isinstance(k, int)), default=0), 0) if dots else ()
    return build.einsum(terms, [*before, *batch, *after])


def _norm(x: Node, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Node:
    if ord not in (None, "fro") and len(build.axes_of(x, axis)) > 1:
        raise NotImplementedError
    return rules.norm(x, 2 if ord in (None, "fro") else ord, axis)


def _correlated(flip: bool) -> Callable[..., Node]:
    def rule(a: Node, v: Node, mode: str = "full" if flip else "valid") -> Node:
        longer = any(k > n for k, n in zip(v.shape, a.shape, strict=False))
        if v.rank != a.rank or (longer and mode != "full"):
            raise NotImplementedError
        for axis, size in enumerate(v.shape) if flip else ():
            v = build.along(v, axis, np.arange(size)[::-1])
        pads = {"valid": lambda k: (0, 0), "full": lambda k: (k - 1, k - 1)}
        before, after = zip(
            *map(pads.get(mode, lambda k: (k // 2, (k - 1) // 2)), v.shape), strict=True
        )
        counts = [
            n + p + q - k + 1 for n, p, q, k in zip(a.shape, before, after, v.shape, strict=True)
        ]
        ones = [1] * a.rank
        parts = rules.windows(a, v.shape, ones, before, counts, ones)
        return _tensordot(parts, v, a.rank)

    return rule


# Each gets a node for every array. Its result is reshaped to that of the real function.
FUNCTIONS: dict[str, Callable[..., Node]] = {
    "dot": _dot,
    "inner": lambda a, b: rules.tensordot(a, b, ([-1], [-1])),
    "vdot": lambda a, b: build.total(build.flat(a) * build.flat(b)),
    "outer": lambda a, b: build.reshape(a, (math.prod(a.shape), 1)) * build.flat(b),
    "tensordot": _tensordot,
    "einsum": _einsum,
    "where": lambda test, x, y: rules.scalar("where", rules.truth(as_node(test)), x, y),
    "norm": _norm,
    "convolve": _correlated(flip=True),
    "correlate": _correlated(flip=False),
    "convolve2d": _correlated(flip=True),
    "correlate2d": lambda a, v, mode="full": _correlated(flip=False)(a, v, mode),
    "softmax": lambda x, axis=None: build.softmax(x, axis),
    "log_softmax": lambda x, axis=None: build.log_softmax(x, axis),
    "logsumexp": lambda a, axis=None, *, keepdims=False: build.logsumexp(a, axis),
}
# These only move the entries of their first argument.
MOVES = frozenset(
    [
        "array",
        "asarray",
        "ascontiguousarray",
        "array_split",
        "atleast_1d",
        "atleast_2d",
        "block",
        "broadcast_to",
        "column_stack",
        "concatenate",
        "copy",
        "delete",
        "diag",
        "diagflat",
        "diagonal",
        "dstack",
        "expand_dims",
        "flip",
        "fliplr",
        "flipud",
        "hsplit",
        "hstack",
        "moveaxis",
        "pad",
        "ravel",
        "repeat",
        "reshape",
        "resize",
        "roll",
        "rollaxis",
        "rot90",
        "sliding_window_view",
        "as_strided",
        "split",
        "squeeze",
        "stack",
        "swapaxes",
        "take",
        "take_along_axis",
        "tile",
        "transpose",
        "tril",
        "triu",
        "vsplit",
        "vstack",
    ]
)
# These move the entries of their first argument and of the one at this position.
INSERTS = {"append": 1, "insert": 2}
# NumPy writes these with ufuncs and methods, which are traced.
COMPOSITES = frozenset(
    [
        "all",
        "amax",
        "amin",
        "any",
        "argmax",
        "argmin",
        "argsort",
        "around",
        "average",
        "clip",
        "cumsum",
        "diff",
        "max",
        "mean",
        "min",
        "nonzero",
        "prod",
        "ptp",
        "round",
        "std",
        "sum",
        "trace",
        "var",
    ]
)
# These read only the shape or the type.
QUERIES = frozenset(
    [
        "empty_like",
        "full_like",
        "ones_like",
        "zeros_like",
        "shape",
        "ndim",
        "size",
        "result_type",
        "iscomplexobj",
        "isrealobj",
        "may_share_memory",
        "shares_memory",
        "array_repr",
        "array_str",
        "array2string",
    ]
)
