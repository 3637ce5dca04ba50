"""Running joined source as a module, with its compiled code kept in the user's cache.

Numba notices a change only in the file of the function it loads, so each joined source is one
self-contained file, named by the hash of its content.
"""

import hashlib
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType

from platformdirs import user_cache_path

from derivations.errors import SetupError
from numeric.files import write_atomically

_modules: dict[str, ModuleType] = {}
_compiling = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child forked in the middle of a compilation would inherit Numba's lock, held for ever.
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


def cache_folder() -> Path:
    """BACKPROOF_CACHE_DIR, or else the platform's usual place."""
    if chosen := os.environ.get("BACKPROOF_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    return user_cache_path("backproof", appauthor=False, opinion=False)


def load(kind: str, source: str) -> ModuleType:
    """The module of `source`, compiled at most once. A broken cache costs time, nothing else."""
    from numba import config

    if config.DISABLE_JIT:
        raise SetupError(
            "The kernels cannot run while NUMBA_DISABLE_JIT is set, because parts of them exist "
            "only as machine code. Unset it. Checking your own code works either way."
        )
    name = f"backproof_{kind}_{hashlib.sha256(source.encode()).hexdigest()[:24]}"
    with _compiling:
        if name not in _modules:
            _modules[name] = _load_cached(name, source) or _run(name, source, None)
        return _modules[name]


def _load_cached(name: str, source: str) -> ModuleType | None:
    try:
        path = cache_folder() / "kernels" / name / f"{name}.py"
        if not path.is_file() or path.read_bytes() != source.encode():
            write_atomically(path, source)
        compiled = _compiled_folder(path)
        _discard_damaged(compiled)
        module = _run(name, source, path)
    except Exception:
        # Numba reports an unusable cache in many ways. A fault of the source itself is raised
        # again by the run without a cache.
        return None
    with suppress(OSError):
        _seal(compiled)
    return module


def _run(name: str, source: str, path: Path | None) -> ModuleType:
    module = ModuleType(name)
    if path is not None:
        module.__file__ = str(path)
    sys.modules[name] = module  # Numba looks the module up when it loads compiled code
    # The text comes from the generator; the copy in the cache is never what runs.
    exec(compile(source, path or f"<{name}>", "exec", dont_inherit=True), module.__dict__)
    return module


def _compiled_folder(source: Path) -> Path:
    """Where Numba keeps this file's code: beside it, unless it cannot or NUMBA_CACHE_DIR is set."""
    from numba import njit

    probe = FunctionType((lambda: None).__code__.replace(co_filename=str(source)), {})
    probe.__module__ = __name__
    return Path(njit(cache=True)(probe).stats.cache_path)


def _compiled_files(folder: Path) -> list[tuple[Path, Path]]:
    """Numba's files, each with the empty file whose name vouches for its present content."""
    return [
        (path, folder / f"{hashlib.sha256(path.read_bytes()).hexdigest()[:24]}.seal")
        for path in folder.glob("*.nb[ic]")
    ]


def _discard_damaged(folder: Path) -> None:
    """Numba keeps no checksum, and would run machine code with a flipped bit."""
    for path, seal in _compiled_files(folder):
        if not seal.exists():
            path.unlink(missing_ok=True)


def _seal(folder: Path) -> None:
    for _, seal in _compiled_files(folder):
        if not seal.exists():
            seal.touch()
