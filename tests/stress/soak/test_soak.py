import json

import pytest

pytest.importorskip("ml_dtypes")

from numeric.generated.catalogue import ACTIVATIONS, LOSSES, REDUCTIONS
from tests.stress.soak import trials
from tests.stress.soak.__main__ import main

pytestmark = pytest.mark.slow

# The first NumPy trial in each type, from an index that the full run does not reach.
QUICK = {
    trial.dtype: index
    for index in range(6040, 5999, -1)
    if (trial := trials.draw(index)).implementation.startswith("NumPy")
}


def test_a_thousand_checks_meet_every_built_in():
    drawn = [trials.draw(index) for index in range(1000)]
    objectives = [trial.objective for trial in drawn]
    assert {o.hidden for o in objectives} > set(ACTIVATIONS)
    assert {o.output for o in objectives} > {*ACTIVATIONS, "softmax"}
    assert {o.loss for o in objectives} > set(LOSSES)
    assert {o.reduction for o in objectives} == set(REDUCTIONS)
    pairs = {(trial.implementation.split(",")[0], trial.dtype) for trial in drawn}
    assert len(pairs) == len(trials.LIBRARIES) * len(trials.DTYPES)


@pytest.mark.parametrize("dtype", trials.DTYPES)
def test_right_code_raises_no_alarm(dtype):
    record = trials.run(QUICK[dtype])
    assert record["verdict"] in ("pass", "warn"), record["report"]


def test_a_reference_that_overflows_does_not_crash_the_diagnosis():
    pytest.importorskip("torch")
    record = trials.run(2008)  # ELU in bfloat16, with logits in the thousands
    assert record["verdict"] in ("pass", "warn", "undecided"), record["report"]


def test_a_planted_fault_fails_the_run_and_says_how_to_rerun_it(capsys):
    arguments = f"--start {QUICK['float32']} --checks 1 --fault 0.001"
    assert main(arguments.split()) == 1
    assert f"python -m tests.stress.soak {arguments}" in capsys.readouterr().out


def test_a_run_resumes_from_its_log(tmp_path, capsys):
    index, log = QUICK["float64"], tmp_path / "log"
    earlier = {"index": index - 1, "verdict": "error", "dtype": "float16", "codes": [], "fault": 0}
    earlier |= {"trial": "", "report": "from the log", "seconds": 0}
    log.write_text(json.dumps(earlier) + '\n{"index": ')
    assert main([f"--start={index - 1}", "--checks=2", f"--log={log}"]) == 1
    assert "from the log" in capsys.readouterr().out
    assert [json.loads(line)["index"] for line in log.read_text().splitlines()] == [
        index - 1,
        index,
    ]
