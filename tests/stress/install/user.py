"""Someone with an environment, a home and a few files, who notices anything left behind."""

import os
import shlex
import signal
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

PATIENCE = 3600  # seconds; it ends a hang, and is no test of speed


class Failure(Exception):
    pass


def expect(condition, message):
    if not condition:
        raise Failure(message)


@dataclass
class User:
    folder: Path
    variables: dict[str, str] = field(default_factory=dict)
    wrapper: tuple[str, ...] = ()  # a command through which every other is run

    def __post_init__(self):
        self.venv, self.home = self.folder / "venv", self.folder / "home"
        self.cache = self.home / ".cache/backproof"
        self.work, self.files, self.temp = (self.folder / n for n in ("work", "files", "temp"))
        for place in (self.home, self.work, self.files, self.temp):
            place.mkdir(parents=True, exist_ok=True)

    def file(self, name, text):
        """Put a file outside the working folder. Returns its path, quoted for a command."""
        if not (self.files / name).exists():
            (self.files / name).write_text(text)
        return shlex.quote(str(self.files / name))

    def run(self, command, *, status=0, shows="", writes=()):
        with self.tidy(writes), self.started(command) as process:
            return self.finish(process, status=status, shows=shows)

    @contextmanager
    def started(self, command):
        # Nothing is inherited: PYTHONDONTWRITEBYTECODE, for one, would hide litter.
        environment = {
            "PATH": f"{self.venv / 'bin'}{os.pathsep}{os.defpath}",
            "HOME": str(self.home),
            "TMPDIR": str(self.temp),
        }
        with subprocess.Popen(
            [*self.wrapper, *shlex.split(command)],
            cwd=self.work,
            env=environment | self.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def finish(self, process, *, status=0, shows="", patience=PATIENCE):
        """The output, once the command and every process that shares its output have ended."""
        command = shlex.join(process.args)
        try:
            output = process.communicate(timeout=patience)[0]
        except subprocess.TimeoutExpired:
            raise Failure(f"{command} or its child still runs after {patience} s.") from None
        expect(
            process.returncode == status
            and shows in " ".join(output.split())
            and "Traceback" not in output,
            f"{command} should end with {status} and show {shows!r}. "
            f"It ended with {process.returncode}:\n{output[-3000:]}",
        )
        return output

    @contextmanager
    def tidy(self, writes=()):
        """The block adds just `writes` to the working folder, and elsewhere only caches."""
        wanted = self._contents() | {self.work / name for name in writes}
        yield
        odd = self._contents() ^ wanted
        expect(not odd, f"Left behind or missing: {', '.join(sorted(map(str, odd)))}")

    def _contents(self):
        watched = {p for place in (self.work, self.files, self.temp) for p in place.rglob("*")}
        return watched | set(self.home.iterdir()) - {self.home / ".cache"}
