"""Text that is safe and easy to read on a terminal."""

import textwrap

WIDTH = 80


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that foreign text cannot drive a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def wrapped(text: str, first: str = "", rest: str | None = None) -> str:
    """One paragraph within 80 columns. `first` leads its first line, and `rest` the others."""
    return textwrap.fill(
        text,
        WIDTH - 1,
        initial_indent=first,
        subsequent_indent=" " * len(first) if rest is None else rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
