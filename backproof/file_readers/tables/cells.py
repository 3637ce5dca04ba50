"""Numbers as people and spreadsheets write them."""

import math
import re

from backproof.file_readers.labels import MISSING

Row = tuple[int, list[str]]  # the line number and the cells

_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?|[.,][0-9])[0-9]*+([eE][+-]?[0-9]+)?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SPELLINGS = {"true": "1", "false": "0"}
# With these separators, the mark in 1.234 or 1,234 is a decimal one beyond reasonable doubt.
_USUAL = {",": ".", " ": ".", "|": ".", ";": ","}


class RowError(Exception):
    """A fault of one row. The arguments are its line number, and the cause with the fix."""


def plain(cell: str) -> str:
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    return _SPELLINGS.get(text.lower(), text)


def is_number(cell: str) -> bool:
    return len(cell) < 400 and bool(_NUMBER.fullmatch(plain(cell)))


def is_word(cell: str) -> bool:
    return not is_number(cell) and cell.strip().lower() not in MISSING


class Numbers:
    """Converts the cells of one file, which must keep to one decimal mark."""

    def __init__(self, separator: str) -> None:
        self.separator = separator
        self.mark = ""
        self.first = (0, "")  # where the mark was first seen
        self.certain = False

    def one(self, line: int, cell: str, title: str) -> float:
        text = plain(cell)
        if text.lower() in MISSING:
            raise RowError(line, f"{title} has no value ({text!r}). Drop the row or fill it in.")
        if not is_number(text):
            raise RowError(
                line,
                f"{title} holds {text[:40]!r}, which is not a plain number. Drop units, thousands "
                "separators, and rows or columns of text. If this column has the labels, name it "
                "with --label.",
            )
        for mark in {".", ","}.intersection(text):
            if not self.mark:
                self.mark, self.first = mark, (line, text)
            if mark != self.mark:
                raise RowError(
                    line,
                    f"{text} has another decimal mark than {self.first[1]} in row {self.first[0]}. "
                    "Use one mark throughout, and no thousands separators.",
                )
            self.certain |= mark == _USUAL.get(self.separator) or not _GROUPED.fullmatch(text)
        value = float(text.replace(",", "."))
        if math.isinf(value):
            raise RowError(line, f"{title} holds {text}, which is beyond float64. Rescale it.")
        return value

    def finish(self) -> None:
        if self.mark and not self.certain:
            line, text = self.first
            raise RowError(
                line,
                f"{text} may have a decimal mark or a thousands separator, and no other value "
                "tells. Save the file with commas between cells, decimal points and no grouping.",
            )
