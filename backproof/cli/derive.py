"""`backproof derive`"""

import re
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backproof.cli.common import Json, print_json, say
from backproof.cli.objective_flags import objective_flags
from backproof.text import wrapped

if TYPE_CHECKING:
    from sympy import Expr

    from derivations.equations import Section

Latex = Annotated[bool, typer.Option("--latex", help="Print LaTeX, for use with amsmath.")]

LONG_LATEX = 200  # characters, about a line of print


@objective_flags
def derive(
    *,
    fields: dict[str, Any],
    latex: Latex = False,
    json: Json = False,
) -> None:
    """Print the loss and the backprop equations derived from it."""
    from derivations import equations
    from numeric.objective import Objective

    objective = Objective(**fields)
    sections = (equations.model(), *equations.derived(**asdict(objective)))
    if json:
        print_json({"objective": asdict(objective), "sections": list(map(_record, sections))})
    else:
        say("\n\n".join(map(_latex if latex else _text, sections)))


def _text(section: "Section") -> str:
    from derivations.typeset import as_cases, as_text

    lines = [section.title, "=" * len(section.title), wrapped(section.notation), ""]
    for equation in section.equations:
        lines.append(f"({equation.number}) " * bool(equation.number) + equation.name)
        lead = f"    {as_text(equation.left)} = "
        for case in as_cases(equation.right):
            lines.append(wrapped(case, lead, " " * (len(lead) + 2)))
            lead = " " * len(lead)
    return "\n".join(lines)


def _latex(section: "Section") -> str:
    from derivations.typeset import as_latex

    rows = []
    for equation in section.equations:
        # amsmath moves a tag down when its line is full, so a name there never overflows.
        tag = equation.name + f" (${equation.number}$)" * bool(equation.number)
        rows.append(rf"  {as_latex(equation.left)} &= {_broken(equation.right)} \tag*{{{tag}}}")
    notation = re.sub(r"[_^]\w|\|", r"$\g<0>$", section.notation)
    heading = [rf"\paragraph{{{section.title}}}", wrapped(notation)]
    return "\n".join([*heading, r"\begin{align*}", " \\\\\n".join(rows), r"\end{align*}"])


def _broken(formula: "Expr") -> str:
    """A long sum gets a line for each term."""
    from derivations.typeset import as_latex

    whole = as_latex(formula)
    if len(whole) < LONG_LATEX or not formula.is_Add:
        return whole
    first, *rest = map(as_latex, formula.as_ordered_terms())
    signed = (term if term.startswith("-") else f"+ {term}" for term in rest)
    return " \\\\\n    &\\quad ".join([first, *signed])


def _record(section: "Section") -> dict[str, Any]:
    from derivations.typeset import as_latex, as_text

    equations = [
        {
            "name": equation.name,
            "number": equation.number or None,
            "text": f"{as_text(equation.left)} = {as_text(equation.right)}",
            "latex": f"{as_latex(equation.left)} = {as_latex(equation.right)}",
        }
        for equation in section.equations
    ]
    return {"title": section.title, "notation": section.notation, "equations": equations}
