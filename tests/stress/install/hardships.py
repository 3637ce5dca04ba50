"""A cache that is raced for or damaged, and folders that cannot be written."""

import os
import shlex
import shutil
import stat
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from tests.stress.install import everyday
from tests.stress.install.user import expect

# Root ignores permissions, unless it gives up the capability to.
OBEYING = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override")


def two_first_runs(user):
    """With no kernel cache, and no bytecode of ours."""
    shutil.rmtree(user.cache, ignore_errors=True)
    for folder in list(_site(user).glob("numeric/**/__pycache__")):
        shutil.rmtree(folder)
    commands = {
        f"backproof check {everyday.network(user, 'right.py')}": "PASS",
        everyday.kernels_command(user): "agrees",
        f"backproof claims {everyday.KERNEL_CLAIM}": "As expected: 1 of 1",
    }
    with user.tidy(), ExitStack() as stack:
        runs = [(stack.enter_context(user.started(c)), commands[c]) for c in 2 * list(commands)]
        for process, shows in runs:
            user.finish(process, shows=shows)
    everyday.kernels(user)  # it may compile what a rival discarded before it was sealed
    before = _written(user)
    everyday.kernels(user)
    expect(before and _written(user) == before, "The cache is not used after the race.")


def truncated_cache(user):
    return _damage(user, "*", lambda data: data[: len(data) // 2])


def flipped_bits(user):
    def flipped(data):
        middle = len(data) // 2
        return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]

    return _damage(user, "*.nbc", flipped)  # Numba would notice a damaged index


def _damage(user, pattern, change):
    everyday.kernels(user)
    files = [path for path in user.cache.rglob(pattern) if path.is_file() and path.stat().st_size]
    expect(files, "There is no cache to damage.")
    damaged = {path: change(path.read_bytes()) for path in files}
    for path, data in damaged.items():
        path.write_bytes(data)
    everyday.kernels(user)
    everyday.claims(user)
    kept = [path for path, data in damaged.items() if path.exists() and path.read_bytes() == data]
    expect(not kept, f"Still damaged: {kept}")
    return f"{len(files)} files"


def file_for_a_folder(user):
    everyday.kernels(user)
    for folders in (list(user.cache.rglob("__pycache__")), [user.cache]):
        expect(folders, "There is no cache to damage.")
        for folder in folders:
            shutil.rmtree(folder)
            folder.touch()
        everyday.kernels(user)
    user.cache.unlink()


def read_only(user):
    """The install, the working folder, and a home with a warm cache."""
    everyday.kernels(user)
    with _locked(user) as locked:
        everyday.check(locked)
        everyday.claims(locked)
        everyday.custom_activation(locked)
        locked.run("backproof generate", shows="is up to date")


def no_home(user):
    """The install is read-only here too, and one generated file is stale."""
    piece = _site(user) / "numeric/generated/activation_sin.py"
    text = piece.read_text()
    piece.write_text(f"{text}\n")
    with _locked(user) as locked:
        homeless = replace(locked, variables={"HOME": str(user.home / "absent")})
        everyday.check(homeless)
        everyday.kernels(homeless)
        homeless.run("backproof generate", status=2, shows=f"Cannot regenerate {piece}")
    user.run("backproof generate", shows=f"Wrote {piece.name}")
    expect(piece.read_text() == text, f"{piece} was not restored.")


@contextmanager
def _locked(user):
    """The same user, who is shown to be unable to write anywhere but in the temporary folder."""
    expect(os.geteuid() or shutil.which("setpriv"), "As root this needs util-linux's setpriv.")
    locked = replace(user, wrapper=() if os.geteuid() else OBEYING)
    places = (user.venv, user.home, user.work, user.files)
    # A link leads out of the environment, to an interpreter that is not ours to change.
    paths = [p for place in places for p in (place, *place.rglob("*")) if not p.is_symlink()]
    modes = {path: stat.S_IMODE(path.stat().st_mode) for path in paths}
    try:
        for path, mode in modes.items():
            path.chmod(mode & ~0o222)
        for folder in (*places, _site(user) / "numeric/generated", user.cache):
            locked.run(f"touch {shlex.quote(str(folder / 'x'))}", status=1, shows="denied")
        yield locked
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def _site(user):
    return next(user.venv.glob("lib/python*/site-packages"))


def _written(user):
    return {path: path.stat().st_mtime_ns for path in user.cache.rglob("*.nbc")}


CASES = (two_first_runs, truncated_cache, flipped_bits, file_for_a_folder, read_only, no_home)
