"""A limit on the work that SymPy may spend on a user's expression.

No limit on size is enough: a dozen nested square roots keep SymPy's questions about signs busy for
hours. Calls are counted, not seconds, so that a busy machine refuses no more than an idle one.
"""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb
from types import FrameType

from derivations.errors import InputError

MAX_CALLS = 4_000_000  # mish(mish(mish(t))) takes a third of them
_LIBRARIES = ("sympy.", "mpmath.libmp.")


class _Exhausted(BaseException):
    """Not an Exception, which SymPy would catch here and there."""


@contextmanager
def limited_effort(subject: str, calls: int = MAX_CALLS) -> Iterator[None]:
    """Raise InputError about `subject` if SymPy fails within the block, or works too long."""
    left = calls

    def count(frame: FrameType, event: str, argument: object) -> None:
        nonlocal left
        left -= 1
        # Python ignores an exception in a generator that is being closed.
        if left < 0 and _in_sympy(frame) and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            raise _Exhausted

    free = sys.gettrace() is None  # a debugger keeps its place, and so does an outer limit
    try:
        if free:
            sys.settrace(count)
        yield
    except (_Exhausted, RecursionError):
        raise InputError(f"{subject} is too much work for SymPy; nest it less deeply.") from None
    except Exception as error:
        if not _in_sympy([frame for frame, _ in walk_tb(error.__traceback__)][-1]):
            raise
        raise InputError(
            f"{subject} makes SymPy fail ({type(error).__name__}). Look for a part that is "
            "undefined, complex or of extreme size."
        ) from error
    finally:
        if free:
            sys.settrace(None)


def _in_sympy(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(_LIBRARIES)
