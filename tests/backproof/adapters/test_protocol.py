import math
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from backproof import InputError
from backproof.adapters.protocol import bind_command, messages
from backproof.adapters.protocol.digits import cut_to
from backproof.networks import checking
from numeric.case import Case
from numeric.rounding import FLOAT64, precision_of
from proofs_check.conformance.subject import CandidateError

SOURCE = (Path(__file__).parents[3] / "examples/c/network.c").read_text()
CASE = Case((np.array([[0.5, 1.0]]),), np.ones((1, 1)), np.ones((1, 1)), 0.0)
HELLO = '{"backproof": 1, "dtype": "float64"}'


def compiled(folder, *flags, change=("", "")):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    assert change[0] in SOURCE
    (folder / "network.c").write_text(SOURCE.replace(*change))
    arguments = ["cc", "-O2", "-Wall", "-Wextra", "-Werror", *flags, "network.c", "-lm"]
    subprocess.run([*arguments, "-o", "network"], cwd=folder, check=True)
    return shlex.quote(str(folder / "network"))


def check(command):
    with bind_command(command, None) as binding:
        return checking.run(binding, "network")


def program(body="", hello=HELLO):
    code = f"import sys, time\nprint({hello!r}, flush=True)\nfor line in sys.stdin: {body or 0}"
    return shlex.join([sys.executable, "-S", "-u", "-c", code])


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "dtype"), [((), "float64"), (("-DSINGLE",), "float32")])
def test_the_c_example_passes(tmp_path, flags, dtype):
    report = check(compiled(tmp_path, *flags))
    assert (report.verdict, report.dtype) == ("pass", dtype), report


@pytest.mark.slow
def test_a_fault_in_the_c_example_is_caught(tmp_path):
    report = check(compiled(tmp_path, change=("k > 0 ? thetas[w] : 0", "thetas[w]")))
    assert report.verdict == "fail"
    assert [finding.code for finding in report.findings] == ["bias-penalized"]


def test_a_crash_is_shrunk_over_restarts(tmp_path):
    report = check(
        compiled(tmp_path, change=("real loss = 0;", "real loss = m > 4 ? (abort(), 0) : 0;"))
    )
    assert report.verdict == "error"
    assert "signal 6" in report.error
    assert report.error_input.m == 5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "form", "mend"),
    [((), "%g", 17), ((), "%.15g", 17), ((), "%.16g", 17), (("-DSINGLE",), "%.7g", 9)],
)
def test_too_few_digits_are_not_called_wrong(tmp_path, flags, form, mend):
    with pytest.raises(InputError, match=rf"%\.{mend}g"):
        check(compiled(tmp_path, *flags, change=("%.17g", form)))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (('"%s%.17g"', '"%s%g"'), "6 digits of the gradient"),
        (('"%s%.17g"', '"%s%.16f"'), "16 (digits|decimal places) of the gradient"),
        (("%.17g, ", "%.12g, "), "12 digits of the loss"),
    ],
)
def test_the_loss_and_the_gradient_each_need_their_digits(tmp_path, change, words):
    with pytest.raises(InputError, match=words):
        check(compiled(tmp_path, change=change))


@pytest.mark.slow
def test_a_constant_loss_is_wrong_and_not_short(tmp_path):
    assert (
        check(compiled(tmp_path, change=("id, loss);", "id, 0.5 + 0 * loss);"))).verdict == "fail"
    )


def test_too_few_digits_show_in_a_program_that_gives_only_the_loss():
    body = "print(line.split(',')[0] + ', \"loss\": %.15g}' % (len(line) / 7e3))"
    with pytest.raises(InputError, match="at most 15 digits"), bind_command(program(body)):
        pass


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16"])
@pytest.mark.parametrize(("low", "high"), [(0.5, 1), (0.001, 0.0011), (8, 10), (1e-6, 3)])
def test_shortest_exact_forms_have_enough_digits(dtype, low, high):
    for numbers in np.random.default_rng(0).uniform(low, high, (20, 60)).astype(dtype):
        assert cut_to({float(str(n)) for n in numbers}, precision_of(dtype)) is None


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "empty"),
        ("'unclosed", "Cannot read"),
        ("./no-such-program", "Cannot run"),
        (shlex.join([sys.executable, "-c", "raise SystemExit('no data')"]), "status 1.*no data"),
        (program(hello="Loading..."), "Not a JSON object"),
        (program(hello='{"dtype": "float64"}'), "greeting such as"),
        (program(hello=HELLO.replace("1", "2")), "version 2. Upgrade backproof"),
        (program(hello='{"backproof": 2}'), "Upgrade backproof"),
        (program(hello=HELLO.replace("1", "true")), "version .* damaged"),
        (program(hello=HELLO.replace("64", "8")), "float8"),
        (program(hello=HELLO.replace("64", "")), "Unknown dtype 'float'"),
        (program(hello=HELLO.replace("}", ', "depths": [9999]}')), "up to 32"),
        (program(hello=HELLO.replace("}", ', "sizes": [9999, 9999]}')), "smaller sizes"),
        (program(hello=HELLO.replace("}", ', "outputs": 999, "m": 9999}')), "smaller sizes"),
        (program(hello=HELLO.replace("}", ', "sizes": [2, 3], "outputs": 1}')), "contradict"),
        (program(hello=HELLO.replace("}", ', "depths": 2}')), "depths must be a list"),
        (program(hello=HELLO.replace("}", ', "depth": [2]}')), "depths"),
        (program("sys.stdout.write('1' * 2**25)"), "Line too long"),
    ],
    ids=range(18),
)
def test_a_program_that_cannot_be_checked_says_why(command, message):
    with pytest.raises(InputError, match=message), bind_command(command, None):
        pass


@pytest.mark.slow
def test_silence_ends_the_wait():
    command = program("time.sleep(60)")
    with pytest.raises(InputError, match=r"Silence.*flush"), bind_command(command, patience=1.5):
        pass


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("print('epoch 1')", "Not a JSON object: 'epoch 1'"),
        ('print(\'{"id": 0, "loss": 1}\')', "Out of step"),
        ("sys.exit(3)", "ended with status 3"),
        ("print(line.split(',')[0] + ', \"error\": \"too wide\"}')", "too wide"),
        ("print(line.split(',')[0] + ', \"grads\": [1]}')", "flat list of 2"),
        ("print(line.split(',')[0] + ', \"loss\": [1]}')", "not a number"),
    ],
)
def test_a_bad_answer_says_why(body, message):
    with bind_command(program(body)) as binding, pytest.raises(CandidateError, match=message):
        binding.subject.evaluate(CASE)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(text, math.nan) for text in ("nan", "-nan", "-nan(ind)", "NaN", '"nan"', "null")],
        *[(text, math.inf) for text in ("inf", "+Inf", "Infinity", '"inf"', "1e999")],
        *[(text, -math.inf) for text in ("-inf", "-Infinity", '"-inf"')],
    ],
)
def test_every_spelling_of_nan_and_inf_is_read(text, value):
    reply = messages.read_reply(f'{{"id": 1, "loss": {text}, "info": "inf"}}\n'.encode(), 1)
    np.testing.assert_equal(messages.read_answer(reply, CASE, FLOAT64).loss, value)
    assert reply["info"] == "inf"


def test_the_greeting_sets_limits_and_the_objective(tmp_path):
    limits = r'"\", \"sizes\": [2, 4, 3], \"m\": 2, \"objective\": {\"reduction\": \"sum\"}}\n"'
    with bind_command(compiled(tmp_path, change=(r'"\"}\n"', limits))) as binding:
        space = binding.subject.space
        assert (space.sizes, space.m, binding.objectives[0].reduction) == ((2, 4, 3), 2, "sum")


def test_a_string_that_never_ends_is_scanned_once():
    with pytest.raises(CandidateError, match="Not a JSON object"):
        messages.read_reply(b'{"' + b'\\"' * 2**20 + b"\n", 1)  # hours, if from each quote


def test_a_byte_order_mark_before_the_greeting_is_skipped():
    assert messages.read_greeting(HELLO.encode("utf-8-sig") + b"\r\n").precision == FLOAT64


@pytest.mark.parametrize("greeting", ["garbage", HELLO.replace("1", "2")])
def test_a_bad_greeting_after_a_restart_is_the_programs_error(tmp_path, greeting):
    (hello := tmp_path / "hello").write_text(HELLO)
    code = f"print(open({str(hello)!r}).read(), flush=True); input()"
    with bind_command(shlex.join([sys.executable, "-S", "-c", code])) as binding:
        hello.write_text(greeting)
        for _ in range(2):
            with pytest.raises(CandidateError, match="did not start again"):
                binding.subject.evaluate(CASE)
