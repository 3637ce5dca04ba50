"""The report on an operation, whose counterexamples are named tensors."""

import math
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from backproof.display.report import Report, table
from backproof.display.text import wrapped
from backproof.operations import saved
from derivations.errors import InputError
from proofs_check.operations.point import OperationOutcome
from proofs_check.operations.records import Counterexample
from proofs_check.operations.wording import described, listed

_MAX_SHOWN = 150  # numbers in a counterexample that is printed whole
_MAX_LISTED = 100_000  # and in one that `to_dict` holds


@dataclass(frozen=True, repr=False)
class OperationReport(Report, OperationOutcome):
    """A `Report` that also has `against`, and `inside`: the tightest model that the code met."""

    against: str = ""
    _own: bool = False
    _call: saved.Call | None = field(default=None, compare=False)

    def _caveats(self) -> Iterator[str]:
        if self._own:
            yield "(only the backward pass was judged)"
        if self.absent:
            yield f"(no {listed(map(described, self.absent))} to check)"

    def _standard_lines(self) -> Iterator[str]:
        yield wrapped(self.against, "  against    ")
        if self.inside and self.inside != self.dtype:
            yield wrapped(f'within the bound of inside="{self.inside}"', "  met        ")

    def _error_lines(self) -> Iterator[str]:
        return self._example(self.error_input)

    def _finding_lines(self) -> Iterator[str]:
        for finding in self.findings:
            yield ""
            yield wrapped(f"{finding.kind} ({finding.code}): {finding.message}", "  ", "    ")
            yield from self._example(finding.counterexample)

    def _example(self, example: Any) -> Iterator[str]:
        if example is None:
            return
        shapes = ", ".join(f"{name} {x.shape}" for name, x in example.inputs.items())
        sizes = ", ".join(f"{axis} = {size}" for axis, size in example.sizes.items())
        layouts = "".join(f", the {described(n)} {how}" for n, how in example.layouts.items())
        yield from ("", wrapped(f"With {sizes or shapes}{layouts}:", "    "))
        yield from table(example.mismatches, {})
        if example.entries > _MAX_SHOWN or not self._call:
            yield "    The arrays are too long to print; the report's counterexample holds them."
        else:
            yield from ("", "    To reproduce:", "", *self._call.lines(example))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the first counterexample to a file, for `replay_op` or `backproof replay`."""
        examples = (*(finding.counterexample for finding in self.findings), self.error_input)
        example: Any = next(filter(None, examples), None)
        if example is None or self._call is None:
            raise InputError(f"There is no counterexample to save: the verdict is {self.verdict}.")
        saved.write(Path(path), self._call, example)

    def to_dict(self) -> dict[str, Any]:
        """The report in plain lists and dicts."""
        plain = Report.to_dict(replace(self, findings=(), error_input=None))
        findings = [{**vars(f), "counterexample": _plain(f.counterexample)} for f in self.findings]
        own = {"verdict": self.verdict, "against": self.against, "inside": self.inside}
        return plain | own | {"findings": findings, "error_input": _plain(self.error_input)}


def _plain(example: Any) -> dict[str, Any] | None:
    if not isinstance(example, Counterexample):
        return None

    def listing(array: np.ndarray) -> Any:
        return array.tolist() if math.prod(array.shape) <= _MAX_LISTED else None

    return {
        "inputs": {name: listing(x) for name, x in example.inputs.items()},
        "upstream": {name: listing(x) for name, x in example.upstream.items()},
        "sizes": dict(example.sizes),
        "layouts": dict(example.layouts),
        "mismatches": [asdict(mismatch) for mismatch in example.mismatches],
    }
