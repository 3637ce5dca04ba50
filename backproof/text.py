"""Text that is safe and easy to read on a terminal."""

import textwrap
import unicodedata

from derivations.errors import one_line

__all__ = ["WIDTH", "columns", "one_line", "printable", "shortened", "wrapped"]

WIDTH = 80


def printable(text: str) -> str:
    """Each line of `text` as `one_line` gives it, so that foreign text cannot drive a terminal."""
    return "\n".join(map(one_line, text.split("\n")))


def wrapped(text: str, first: str = "", rest: str | None = None) -> str:
    """One paragraph within 80 columns. `first` leads its first line, and `rest` the others."""
    return textwrap.fill(
        printable(text),
        WIDTH - 1,
        initial_indent=first,
        subsequent_indent=" " * len(first) if rest is None else rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def columns(text: str) -> int:
    """How wide a terminal shows printable `text`."""
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)


def shortened(text: str, width: int, keep_last: int = 0) -> str:
    """`text` within `width` columns, with "..." before its last `keep_last` characters."""
    if columns(text) <= width:
        return text
    end = "..." + text[len(text) - keep_last :]
    text = text[:width]
    while text and columns(text + end) > width:
        text = text[:-1]
    return text + end
