"""Inputs, right values and tolerances, for test suites that have no Python."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from backproof.adapters.protocol.messages import case_fields, flat
from derivations.errors import InputError
from numeric.objective import Objective
from numeric.rounding import Precision
from numeric.spelling import by_name
from proofs_check.conformance.judge import Judgement, Standard, judge
from proofs_check.conformance.power import Power
from proofs_check.conformance.subject import Answer
from proofs_check.strategies.networks import Space, survey

FORMAT = 1
KIND = "backproof-vectors"


def vector_lines(objective: Objective, precision: Precision, space: Space, seed: int) -> list[str]:
    """A header, then one case a line. A tolerance is the bound that `check` holds answers to."""
    standard = Standard(by_name(objective), precision)
    kept: list[Judgement] = []
    for case in survey(objective, space.suiting(objective), precision, seed):
        right = standard.reference(case)
        answer = Answer(float(right.loss.value), tuple(grad.value for grad in right.grads))
        judgement = judge(case, answer, standard)
        # A mismatch at saturation is only a warning, which a test suite has no way to say.
        if right.ordinary and all(np.isfinite([p.right, p.bound]).all() for p in judgement.parts):
            kept.append(judgement)
    if not kept:
        raise InputError("The objective is undefined or overflows on every input that was tried.")
    power = Power(kept)
    if doubt := power.doubt():
        raise InputError(doubt)
    header = {
        "format": FORMAT,
        "kind": KIND,
        "cases": len(kept),
        "dtype": precision.name,
        "objective": asdict(objective),
        "seed": seed,
        "sensitivity": power.sensitivity,
    }
    lines = (header, *(_case(number, judgement) for number, judgement in enumerate(kept, 1)))
    return [json.dumps(line, allow_nan=False) for line in lines]


def _case(number: int, judgement: Judgement) -> dict[str, Any]:
    loss, *grads = judgement.parts
    case, first = judgement.case, 0
    if not judgement.standard.objective.bias:
        case, first = case.without_biases(), 1
    return {
        "id": number,
        **case_fields(case),
        "loss": float(loss.right),
        "loss_tolerance": float(loss.bound),
        "grads": flat(part.right[:, first:] for part in grads),
        "grads_tolerance": flat(part.bound[:, first:] for part in grads),
    }
