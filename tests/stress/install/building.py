"""Building the archives, looking inside them, and installing."""

import os
import re
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from email import message_from_bytes
from pathlib import Path

from backproof.process.shadowing import PACKAGES
from tests.stress.install.user import Failure, expect

ROOT = Path(__file__).resolve().parents[3]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def tool(*command, **variables):
    environment = os.environ | {"PYTHONPATH": ""} | variables
    try:
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    except OSError as error:
        raise Failure(f"Cannot run {command[0]}: {error.strerror}.") from None
    expect(done.returncode == 0, f"{' '.join(map(str, command))}\n{done.stderr[-3000:]}")
    return done.stdout


def version_of(python):
    return tool(python, "--version").split()[1]


def build(scratch):
    """The sdist, and the wheel that is made from it."""
    pip, tools, out = (sys.executable, "-m", "pip"), scratch / "tools", scratch / "dist"
    tool(*pip, "install", "--no-compile", "--target", tools, "hatchling")
    tool(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", out, PYTHONPATH=tools)
    (sdist,) = out.glob("*.tar.gz")
    tool(*pip, "wheel", "--no-deps", "--wheel-dir", out, sdist)
    (wheel,) = out.glob("*.whl")
    return sdist, wheel


def lower_bounds():
    bounds = (re.match(r"([\w-]+)>=([\d.]+)", entry) for entry in PROJECT["dependencies"])
    return [f"{bound[1]}=={bound[2]}" for bound in bounds if bound]


def install(python, venv, requirements):
    tool(python, "-m", "venv", venv)
    pip = (venv / "bin/python", "-m", "pip")
    tool(*pip, "install", "--no-compile", *requirements)
    found = dict(line.split("==") for line in tool(*pip, "list", "--format=freeze").split())
    return ", ".join(f"{name} {found[name]}" for name in ("numpy", "numba"))


def sdist_contents(sdist):
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    beside = {"PKG-INFO", "README.md", "pyproject.toml", ".gitignore"}
    return _same(names, _sources(*PACKAGES, "docs", "examples") | beside)


def wheel_contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
        (metadata,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
        fields = message_from_bytes(archive.read(metadata))
    for field in ("Name", "Version", "Summary", "Requires-Python", "Requires-Dist"):
        expect(fields[field], f"The metadata has no {field}.")
    expect("backproof check" in fields.get_payload(), "The metadata lacks the README.")
    return _same(names, _sources(*PACKAGES) | {f"{package}/py.typed" for package in PACKAGES})


def _sources(*folders):
    listed = tool("git", "ls-files", "--cached", "--others", "--exclude-standard", *folders)
    return {name for name in listed.splitlines() if (ROOT / name).exists()}


def _same(names, wanted):
    expect(names == wanted, f"Missing: {sorted(wanted - names)}\nStray: {sorted(names - wanted)}")
    return f"{len(names)} files"
