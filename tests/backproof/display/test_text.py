"""Names and foreign text reach a terminal as text, whichever command prints them."""

import io
import os
import subprocess
import sys

import pytest

import backproof as bp
from backproof.cli import common, main
from backproof.display.text import columns, shortened, wrapped

NAME = "[red]\x1b[2J\r\n\u202e\udce9"
SPELT = r"[red]\x1b[2J\r\n\u202e\xe9"


def test_an_input_error_is_one_printable_line():
    assert str(bp.InputError(f"No {NAME}.")) == f"No {SPELT}."


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "check {}.py",
        "check {}/broken.py",
        "check .",
        "check-function {}.py:f --against relu",
        "replay {}.json net.py",
        "vectors {}.jsonl",
        "rademacher {}.csv --radii 1 --hidden relu",
        "train {}.csv --out model.npz",
        "certify {}.npz data.csv",
        "claims {}",
    ],
)
def test_a_name_is_spelt_out(line, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / NAME).mkdir()
    (tmp_path / NAME / "broken.py").write_text("def cost(:")
    monkeypatch.setattr(sys, "argv", ["backproof", *(w.format(NAME) for w in line.split())])
    with pytest.raises(SystemExit):
        main()
    text = "".join(capsys.readouterr())
    assert SPELT in text.replace(r"\udce9", r"\xe9")  # as `repr` spells it
    assert text.replace("\n", "").isprintable()
    assert "\n" + r"\u202e" not in text


def test_foreign_error_text_cannot_forge_a_line():
    def cost(thetas, X, Y, lam):
        raise ValueError("\x1b[2J\rPASS\nPASS  other.py")

    lines = str(bp.check(cost)).split("\n")
    assert all(line.isprintable() and not line.startswith("PASS") for line in lines)


def test_what_is_spelt_out_counts_towards_the_width():
    assert max(map(len, wrapped("\x1b " * 60).splitlines())) < 80
    assert (columns("李e\u0308"), shortened("李" * 9 + ".py", 11, 3)) == (3, "李李....py")


def test_what_the_locale_lacks_is_spelt_out(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "latin-1"))
    common.say("Zoë 李")
    assert sys.stdout.buffer.getvalue() == b"Zo\xeb \\u674e\n"


@pytest.mark.parametrize(("setting", "coloured"), [("", True), ("1", False)])
def test_no_color_is_obeyed(monkeypatch, setting, coloured):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stdout", terminal)
    monkeypatch.setenv("NO_COLOR", setting)
    common.say("FAIL", "red")
    assert ("\x1b" in terminal.getvalue()) == coloured


def test_a_closed_pipe_is_quiet_and_is_no_failed_check():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "backproof", "--version"]
    with open(writer, "wb") as pipe:
        result = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (141, b"")
