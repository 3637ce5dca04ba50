"""Titles and ticks that stay readable whatever is drawn."""

import math
from textwrap import fill
from typing import TYPE_CHECKING, Literal

from backproof.display.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def set_title(drawing: "Figure", subject: str, remark: str) -> None:
    """`subject` is the user's text, so it is never read as mathtext, and is cut if it is long."""
    shown = fill(printable(subject), 70, max_lines=2, break_on_hyphens=False, placeholder=" ...")
    drawing.suptitle(f"{shown}:  {remark}", parse_math=False)


def log_scale(axes: "Axes", name: Literal["x", "y"]) -> None:
    """With ticks such as 0.5 and 20, where matplotlib's own would run into one another."""
    from matplotlib.ticker import LogLocator, NullFormatter

    axes.set(**{f"{name}scale": "log"})
    axis = axes.xaxis if name == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    if (decades := math.log10(high) - math.log10(low)) < 5:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
