"""Telling plain Python's inf and NaN, which are exceptions, from errors in the code."""

import dis
import inspect
from collections import ChainMap
from types import BuiltinFunctionType, TracebackType


def is_arithmetic(error: BaseException) -> bool:
    """Whether `error` is an overflow, a division by zero, or a number outside a domain of `math`.

    The last is a ValueError, as a mismatch of shapes is. What raised it tells the two apart.
    """
    if not isinstance(error, ValueError):
        return isinstance(error, ArithmeticError)
    step = error.__traceback__
    while step and step.tb_next:
        step = step.tb_next
    function = step and _function_called(step)
    return isinstance(function, BuiltinFunctionType) and function.__module__ in ("math", "cmath")


def _function_called(step: TracebackType) -> object:
    """The function that this step was calling by a name, such as `log` or `math.log`, or None.

    A function written in C has no step of its own in a traceback.
    """
    frame = step.tb_frame
    *earlier, call = (i for i in dis.get_instructions(frame.f_code) if i.offset <= step.tb_lasti)
    if "CALL" not in call.opname:
        return None
    names = ChainMap(dict(frame.f_locals), frame.f_globals)
    function = None
    for load in earlier:  # the parts of the name all start where the call does
        if _start(load) == _start(call) and isinstance(load.argval, str):
            if load.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                function = inspect.getattr_static(function, load.argval, None)
            elif load.opname.startswith("LOAD_"):
                function = names.get(load.argval)
    return function


def _start(instruction: dis.Instruction) -> object:
    return instruction.positions and (
        instruction.positions.lineno,
        instruction.positions.col_offset,
    )
