"""A certificate in words, within 80 columns."""

import math
import textwrap
from decimal import ROUND_CEILING, Context, Decimal

from numeric.certificate.record import Certificate


def described(result: Certificate) -> str:
    return "\n\n".join([headline(result), *paragraphs(result)])


def above(value: float) -> str:
    """Four digits, rounded so that what is printed is still an upper bound."""
    if value == 0 or math.isinf(value):
        return f"{value:g}"
    rounded = Context(4, ROUND_CEILING).create_decimal(value)
    return f"{rounded:f}" if 1e-4 <= value < 1e5 else f"{rounded:e}".replace("e+", "e")


def headline(result: Certificate) -> str:
    if result.vacuous:
        return "Vacuous: the terms reach 1, so nothing is certified."
    chance = 1 - Decimal(repr(result.delta))
    level = f"{chance}" if result.delta >= 1e-6 else f"1 - {result.delta:g}"
    return f"True error <= {above(result.bound)} with probability at least {level}."


def paragraphs(result: Certificate) -> list[str]:
    """Everything below the headline."""
    blame = result.blame
    if blame and not result.vacuous:
        blame = f"That is no better than guessing. {blame}"
    assumed = "\n".join(_filled(text, "  - ") for text in result.assumptions)
    return [
        *([_filled(blame)] if blame else []),
        _terms(result),
        _network(result),
        f"It assumes:\n{assumed}",
    ]


def _terms(result: Certificate) -> str:
    terms = result.terms
    if result.proposition is None:
        proposition = "none", "it needs R-1 and R-2"
    else:
        proposition = above(result.proposition), "vacuous" if result.proposition >= 1 else ""
    rows = [
        ("margin loss", above(terms.margin_loss), f"at the margin gamma = {terms.gamma:.4g}"),
        (
            "+ complexity",
            above(terms.complexity),
            f"by {result.method}, with E Z / n <= {above(result.mean_z)}",
        ),
        ("+ confidence", above(terms.confidence), f"n = {result.n:,}, delta = {result.delta:g}"),
        ("= total", above(terms.total), ""),
        ("", "", ""),
        ("Proposition 6.1 alone", *proposition),
        ("training error", f"{result.train_error:.4g}", "measured"),
    ]
    if result.test_error is not None:
        note = (
            "ABOVE THE BOUND: check the assumptions"
            if result.test_error > result.bound
            else "measured"
        )
        rows.append(("test error", f"{result.test_error:.4g}", note))
    return _table(rows)


def _network(result: Certificate) -> str:
    depth = len(result.norms) - 1
    layers = f"{depth} hidden layer{'s' if depth > 1 else ''} of {result.hidden}" if depth else ""
    over = "the inputs mapped to [-1, 1]" if result.input_range else "the raw inputs"
    title = f"{layers or 'No hidden layer'}, {result.classes} classes. Norms over {over}:"
    rows = [(f"q_{k}", above(norm), "") for k, norm in enumerate(result.norms)]
    if result.path_norm is not None:
        rows.append(("path norm", above(result.path_norm), "used in place of the q_k"))
    if result.lipschitz != 1:
        rows.append(("Lipschitz constant", above(result.lipschitz), "certified"))
    steps = (
        [_filled(f"Rewritten first: {'; '.join(result.rewritings)}.")] if result.rewritings else []
    )
    return "\n".join([_filled(title), _table(rows), *steps])


def _table(rows: list[tuple[str, str, str]]) -> str:
    return "\n".join(f"  {name:<23}{value:<11}{note}".rstrip() for name, value, note in rows)


def _filled(text: str, first: str = "") -> str:
    return textwrap.fill(text, 79, initial_indent=first, subsequent_indent=" " * len(first))
