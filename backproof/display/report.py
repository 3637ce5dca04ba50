"""The report of a check, as a record, as text and as JSON."""

import linecache
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from decimal import ROUND_CEILING, Context
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

from backproof.adapters.binding import Binding
from backproof.display.text import one_line, printable, shortened, wrapped
from numeric.case import Array, Case
from proofs_check.conformance.records import Counterexample, Finding, Mismatch, Outcome
from proofs_check.conformance.subject import CandidateError

_MAX_SHOWN = 150  # numbers in a counterexample that is printed whole
_WIDEST_SOURCE = 110
_WORST_FIRST = ("fail", "error", "undecided", "warn", "pass")


@dataclass
class _Terms:
    """Plain text, since a report must outlive the code and the process that it came from."""

    call: str = ""
    names: dict[str, str] = field(default_factory=dict)

    def learn(self, binding: Binding, example: Counterexample) -> None:
        with suppress(CandidateError):  # the code has no such depth, as in a replay of another's
            self.call = binding.call if isinstance(binding.call, str) else binding.call(example)
            for m in example.mismatches:
                if binding.entry_name and m.layer is not None and m.entry is not None:
                    row, column = m.entry
                    self.names[m.name] = binding.entry_name(example, m.layer, (row, column))


@dataclass(frozen=True, repr=False)
class Report(Outcome):
    """What a check found. Read `verdict` and `findings`, or print it.

    verdict: "pass", "warn", "fail", "error" or "undecided".
    findings: each with `kind`, `code`, `message` and `counterexample`.
    sensitivity: the smallest relative fault in the loss or the gradient that would have shown.
    error, error_input: why the code could not be run, and on what.
    """

    target: str = ""
    # By a counterexample's sizes: lines that run the target on it, and its names for the entries.
    _terms: Mapping[tuple[int, ...], "_Terms"] = field(default_factory=dict)
    # The code was read rightly, so what is broken or in doubt here is not cleared by a trace.
    _is_final: bool = False

    @classmethod
    def _of(cls, outcome: Outcome, target: str = "", binding: Binding | None = None) -> "Report":
        if outcome.objective and not outcome.objective.bias:
            outcome = outcome.without_biases()
        values = {known.name: getattr(outcome, known.name) for known in fields(Outcome)}
        terms: dict[tuple[int, ...], _Terms] = {}
        examples = [outcome.error_input, *(finding.counterexample for finding in outcome.findings)]
        for example in filter(None, examples):
            if binding:
                terms.setdefault(example.sizes, _Terms()).learn(binding, example)
        return cls(**values, target=target, _terms=terms)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            'A report is neither true nor false. Test report.verdict == "pass", or call '
            "backproof.assert_correct."
        )

    def __repr__(self) -> str:
        return f"<Report {self.verdict}: {[finding.code for finding in self.findings]}>"

    def __str__(self) -> str:
        words = self.verdict.upper(), one_line(self.target), *self._caveats()
        headline = "  ".join(filter(None, words))
        lines = (headline, *self._standard_lines(), *_summary(self), *self._finding_lines())
        return printable("\n".join(lines))

    def require(self, strict: bool = False) -> Self:
        """Raise AssertionError, with the report, unless it passes or, if not `strict`, warns."""
        __tracebackhide__ = True
        if self.verdict != "pass" and (strict or self.verdict != "warn"):
            raise AssertionError(str(self))
        return self

    def _caveats(self) -> Iterator[str]:
        return (f"(no {name} to check)" for name in self.absent)

    def _error_lines(self) -> Iterator[str]:
        return _example(self.error_input, self)

    def _standard_lines(self) -> Iterator[str]:
        """What the code was held to."""
        if self.objective:
            yield wrapped(str(self.objective), "  objective  ")

    def _finding_lines(self) -> Iterator[str]:
        return _findings(self)

    def to_dict(self) -> dict[str, Any]:
        """The report in plain lists and dicts, as `--json` prints it."""
        return {
            "target": self.target,
            "verdict": self.verdict,
            "findings": [
                {**vars(finding), "counterexample": _plain(finding.counterexample)}
                for finding in self.findings
            ],
            "objective": self.objective and asdict(self.objective),
            "dtype": self.dtype,
            "cases": self.cases,
            "sensitivity": self.sensitivity,
            "error": self.error,
            "error_input": _plain(self.error_input),
            "undecided": self.undecided,
            "notes": list(self.notes),
            "absent": list(self.absent),
        }


def worst_of(reports: Mapping[str, Report]) -> Report:
    """One report for the implementations of one file, given by name, with each one's verdict."""
    shown = min(reports, key=lambda name: _WORST_FIRST.index(reports[name].verdict))
    if len(reports) == 1:
        return reports[shown]
    listed = ", ".join(f"{name} ({report.verdict})" for name, report in reports.items())
    note = f"Checked {listed}. This report is on {shown}; name another to see its own."
    return replace(reports[shown], notes=(note, *reports[shown].notes))


def _plain(example: Counterexample | None) -> dict[str, Any] | None:
    if example is None:
        return None
    return {
        **_plain_input(example),
        "before": example.before and _plain_input(example.before),
        "mismatches": [asdict(mismatch) for mismatch in example.mismatches],
    }


def _plain_input(case: Case) -> dict[str, Any]:
    thetas = [theta.tolist() for theta in case.thetas]
    return {"thetas": thetas, "X": case.X.tolist(), "Y": case.Y.tolist(), "lam": case.lam}


def _summary(report: Report) -> Iterator[str]:
    if report.cases:
        checked = f"{report.cases} case{'s' if report.cases > 1 else ''} in {report.dtype}"
        if report.verdict in ("pass", "warn") and report.sensitivity:
            checked += (
                f"; a relative fault of {_rounded_up(report.sensitivity):.1g} would have shown"
            )
        yield wrapped(checked, "  checked    ")
    for note in report.notes:
        yield wrapped(note, "  note       ")
    if report.undecided:
        yield from ("", wrapped(report.undecided, "  "))
    if report.error:
        yield from ("", wrapped(f"The code could not be run. {report.error}", "  "))
        yield from report._error_lines()


def _findings(report: Report) -> Iterator[str]:
    for finding, following in zip(report.findings, [*report.findings[1:], None], strict=False):
        yield from (
            "",
            wrapped(f"{finding.kind} ({finding.code}): {finding.message}", "  ", "    "),
        )
        yield from source_lines(finding, report.target)
        example = finding.counterexample
        if finding.kind == "imprecise" and example:
            yield from _table(example, report)
        elif not (following and following.counterexample is example):
            yield from _example(example, report)


def source_lines(finding: Finding, target: str) -> Iterator[str]:
    """The lines of the user's code that a finding points to, the likeliest first."""
    if finding.lines:
        yield ""
    elsewhere = any(Path(place["file"]).name not in target for place in finding.lines)
    for place in finding.lines:
        text = linecache.getline(place["file"], place["line"]).strip()
        where = f"{Path(place['file']).name}:{place['line']}" if elsewhere else str(place["line"])
        yield shortened(one_line(f"    {where:>4} | {text}"), _WIDEST_SOURCE)


def _rounded_up(number: float) -> float:
    """To one digit, and never below `number`, so that what is said of it stays true."""
    return float(Context(prec=1, rounding=ROUND_CEILING).create_decimal(repr(number)))


def _example(example: Counterexample | None, report: Report) -> Iterator[str]:
    if example is None:
        return
    yield from ("", f"    On a {example}:")
    yield from _table(example, report)
    arrays = (*example.thetas, example.X, example.Y)
    if sum(array.size for array in arrays) > _MAX_SHOWN:
        yield "    The arrays are too long to print; the report's counterexample holds them."
        return
    # Flush left, so that it can be pasted as it is.
    yield from ("", "    To reproduce:", "", "import numpy as np")
    call = report._terms.get(example.sizes, _Terms()).call.splitlines()
    inputs = list(_inputs(example))
    if example.before:
        first = list(_inputs(example.before))
        yield from (*first, *call, "# The second call gives the number above.")
        inputs = [] if inputs == first else inputs
        call = [line for line in call if not line.startswith("net = ")]  # it holds the state
    yield from (*inputs, *call)


def _inputs(case: Case) -> Iterator[str]:
    yield "thetas = [" + ",\n          ".join(_literal(t, 10) for t in case.thetas) + "]"
    yield from (f"X = {_literal(case.X, 4)}", f"Y = {_literal(case.Y, 4)}", f"lam = {case.lam!r}")


def _literal(array: Array, indent: int) -> str:
    prefix = " " * indent + "np.array("
    formatter: Any = {"float_kind": lambda number: repr(float(number))}
    text = np.array2string(array, 76, separator=", ", prefix=prefix, formatter=formatter)
    return f"np.array({text})"


def _table(example: Counterexample, report: Report) -> Iterator[str]:
    return table(example.mismatches, report._terms.get(example.sizes, _Terms()).names)


def table(mismatches: Sequence[Mismatch], names: Mapping[str, str]) -> Iterator[str]:
    """`names` are the code's own for some of the entries."""
    if mismatches:
        yield f"      {'':18}{'got':>20}{'right':>20}{'rounding':>12}"
    for mismatch in mismatches:
        got, right = mismatch.got + 0.0, mismatch.right + 0.0
        digits = next((n for n in (7, 10) if f"{got:.{n - 2}g}" != f"{right:.{n - 2}g}"), 14)
        numbers = f"{got:20.{digits}g}{right:20.{digits}g}{mismatch.bound:12.0e}"
        yield f"      {names.get(mismatch.name, mismatch.name):18}{numbers}"
