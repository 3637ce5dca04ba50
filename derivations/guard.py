"""The record of one epsilon guard, which generated code holds without loading SymPy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Guard:
    code: str
    description: str  # with {eps} for the fitted value
    source: str  # formulas that read the global `eps`
