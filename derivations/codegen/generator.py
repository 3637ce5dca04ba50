"""Every generated file, as text. Writing them is left to the caller."""

from pathlib import Path
from string import Template

import sympy as sp

from derivations.codegen import elementary, formulas, layer, passes, printer
from derivations.expansions import EXPANSIONS
from derivations.symbols import t

TEMPLATES = Path(__file__).with_name("templates")

_FIXED_TEMPLATES = (
    "prelude",
    "primitives",
    "loops",
    "loops_elementwise",
    "loops_softmax",
    "tiles",
    "products",
    "network",
    "stages",
    "blas",
)


def generated_files() -> dict[str, str]:
    """The text of each file of numeric/generated, by name, in sorted order."""
    files = {
        "__init__.py": _marked(
            "codegen/generator.py", '"""Pieces that numeric.kernels joins."""\n'
        ),
        "expansions.py": _marked("expansions.py", _expansions_source()),
        "layer.py": _marked("network.py", layer.layer_source()),
    }
    for name in _FIXED_TEMPLATES:
        files[f"{name}.py"] = _marked(f"codegen/templates/{name}.py.in", _template(name))
    for form in elementary.FORMATS:
        text = Template(_template("elementary")).substitute(elementary.constants(form))
        files[f"elementary_float{form.bits}.py"] = _marked("codegen/elementary.py", text)
    for signature, piece in passes.committed().items():
        files[f"{piece}.py"] = _marked("graph/layers.py", signature.source())
    return dict(sorted({**files, **formulas.files()}.items()))


def _marked(source: str, text: str) -> str:
    return f"# Generated from derivations/{source} by `backproof generate`. Do not edit.\n{text}"


def _template(name: str) -> str:
    return (TEMPLATES / f"{name}.py.in").read_text(encoding="utf-8")


def _one_division(expr: sp.Expr) -> sp.Expr:
    """Multiply by the reciprocal of a repeated denominator, which a compiler may not do itself."""
    repeated = [power for power in expr.atoms(sp.Pow) if power.exp == -1 and expr.count(power) > 1]
    return expr.xreplace({power: sp.Function("reciprocal")(power.base) for power in repeated})


def _expansions_source() -> str:
    functions = [
        printer.function(rule.name, [t], _one_division(rule.stable)).strip() for rule in EXPANSIONS
    ]
    title = '"""Sigmoid, softplus and tanh in forms that cannot overflow."""'
    return "\n\n\n".join([title, *functions]) + "\n"
