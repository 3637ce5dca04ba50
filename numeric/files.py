"""Writing a file so that no reader ever sees half of it."""

import os
from contextlib import suppress
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], data: bytes | str) -> None:
    """Replace `path` by `data` (text as UTF-8) in one step, creating its folders if need be.

    Raises OSError on failure, and then leaves the old file as it was.
    """
    target = Path(path)
    if target.exists() and not target.is_file():
        # A pipe or /dev/stdout must be written to, not replaced; a folder raises here.
        target.write_bytes(_as_bytes(data))
        return
    target = target.resolve()  # write through a symbolic link
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(_as_bytes(data))
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:  # it would name the draft, of which the user knows nothing
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _as_bytes(data: bytes | str) -> bytes:
    return data.encode() if isinstance(data, str) else data
