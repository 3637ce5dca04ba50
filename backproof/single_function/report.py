"""The report on one function, whose counterexamples are points and not networks."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from backproof.display.report import Report
from backproof.display.text import wrapped
from proofs_check.single_function.records import Curve, FunctionFinding, Point, Stretch


@dataclass(frozen=True, repr=False)
class FunctionReport(Report):
    """A `Report` whose findings also have `ranges`, and a point for their `counterexample`."""

    findings: tuple[FunctionFinding, ...] = ()
    against: str = ""
    _axis: str = "t"  # what the ranges are ranges of
    _curves: dict[str, Curve] = field(default_factory=dict, compare=False)

    def _standard_lines(self) -> Iterator[str]:
        yield wrapped(self.against, "  against    ")

    def _finding_lines(self) -> Iterator[str]:
        for finding in self.findings:
            yield from ("", *_finding(finding, self._axis))

    def to_dict(self) -> dict[str, Any]:
        """The report in plain lists and dicts, as `--json` prints it."""
        findings = [
            {**asdict(finding), "ranges": [asdict(stretch) for stretch in finding.ranges]}
            for finding in self.findings
        ]
        plain = Report.to_dict(replace(self, findings=()))
        return {**plain, "verdict": self.verdict, "findings": findings, "against": self.against}


def _finding(finding: FunctionFinding, axis: str) -> Iterator[str]:
    yield wrapped(f"{finding.kind} ({finding.code}): {finding.message}", "  ", "    ")
    for index, stretch in enumerate(finding.ranges):
        yield wrapped(_stretch(stretch, axis), "    where  " if not index else " " * 11)
    if finding.counterexample:
        yield from _point(finding.counterexample)


def _stretch(stretch: Stretch, axis: str) -> str:
    if stretch.tried == 1:
        return f"{axis} = {_exact(stretch.low)}"
    count = "all" if stretch.failed == stretch.tried else f"{stretch.failed:,} of"
    digits = _digits(stretch.low, stretch.high, 6)
    ends = f"{stretch.low:.{digits}g} to {stretch.high:.{digits}g}"
    return f"{axis} from {ends} ({count} {stretch.tried:,} tried)"


def _point(point: Point) -> Iterator[str]:
    given = ", ".join(f"{name} = {_exact(value)}" for name, value in point.inputs.items())
    yield wrapped(given, "    at     ")
    digits = _digits(point.got, point.right, 7)
    got, right = (f"{number + 0.0:.{digits}g}" for number in (point.got, point.right))
    yield wrapped(f"{point.part} {got}", "    got    ")
    rounding = f", give or take {point.bound:.0e}" if math.isfinite(point.got) else ""
    yield wrapped(f"{point.part} {right}{rounding}", "    right  ")


def _digits(a: float, b: float, least: int) -> int:
    """Enough to show where two numbers differ."""
    return next((n for n in range(least, 17) if f"{a:.{n - 2}g}" != f"{b:.{n - 2}g}"), 17)


def _exact(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_exact, value))}]"
    return repr(value).removesuffix(".0")
