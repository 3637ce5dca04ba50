"""Code in any language, run as a process that speaks JSON lines."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import numpy as np

from backproof.adapters.binding import Binding
from backproof.adapters.protocol import messages
from backproof.adapters.protocol.process import PATIENCE, Process
from derivations.errors import InputError
from numeric.case import Case
from numeric.rounding import Precision
from proofs_check.conformance.subject import Answer, CandidateError, Subject
from proofs_check.strategies.networks import Recipe, build

# The digits that always carry a number exactly, and the fewest that a shortest form is sure to
# reach somewhere among several numbers.
_DIGITS = {"float64": (17, 15), "float32": (9, 7)}


@contextmanager
def bind_command(
    command: str, precision: Precision | None = None, *, patience: float = PATIENCE
) -> Iterator[Binding]:
    """Run `command`, without a shell, until the block ends. `precision` overrides its own."""
    greetings: list[messages.Greeting] = []
    process = Process(
        _words(command),
        lambda line: greetings.append(messages.read_greeting(line)),
        patience=patience,
    )
    numbers = count(1)

    def printed(case: Case) -> Answer:
        number = next(numbers)
        line = process.ask(messages.request(number, case))
        try:
            reply = messages.read_reply(line, number)
        except CandidateError:
            process.stop()
            raise
        return messages.read_answer(reply, case, precision or greetings[0].precision)

    def evaluate(case: Case) -> Answer:
        answer = printed(case)
        # Nine digits name one float32, but are not that number when read as a float64.
        exact = greetings[0].precision.round
        with np.errstate(all="ignore"):
            loss = answer.loss and float(exact(np.array(answer.loss)))
            return replace(answer, loss=loss, grads=answer.grads and (*map(exact, answer.grads),))

    try:
        try:
            process.start()
        except OSError as error:
            raise InputError(
                f"Cannot run {command!r}: {error.strerror}. Name a program that is on the PATH, "
                "or give its path, as in ./network."
            ) from None
        except (CandidateError, InputError) as error:
            raise InputError(f"Cannot check {command!r}. {error}") from None
        greeting = greetings[0]
        _demand_digits(Subject(printed, greeting.space, precision or greeting.precision), greeting)
        limits = f"The program limits its inputs to {json.dumps(greeting.limits)}."
        yield Binding(
            Subject(evaluate, greeting.space, precision or greeting.precision),
            (greeting.objective,),
            (limits,) if greeting.limits else (),
        )
    finally:
        process.stop(grace=1.0)


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"Cannot read the command {command!r}: {error}.") from None
    if not words:
        raise InputError("The command is empty. Name a program, as in --command ./network.")
    return words


def _demand_digits(subject: Subject, greeting: messages.Greeting) -> None:
    """Right code that prints with %f or %g must not be called wrong."""
    precision, space = subject.precision, subject.space
    if precision is None or precision.name not in _DIGITS:
        return
    depth = min(space.depths, key=lambda d: abs(d - 2))
    recipe = Recipe((4,) * (depth + 1), 3, 0.5, "dense", 0)
    try:
        answer = subject.evaluate(build(recipe, greeting.objective, space, precision))
    except CandidateError as error:
        if str(error).startswith(("Silence", "Line too long")):  # it will not be started again
            raise InputError(f"The program did not answer its first request. {error}") from None
        return  # the check meets this error too, and shrinks its input
    digits, (exact, fewest) = messages.printed_digits(answer), _DIGITS[precision.name]
    if digits and digits < fewest:
        raise InputError(
            f"The program prints at most {digits} digits of a number, too few for "
            f"{precision.name}. Print with %.{exact}g, or declare the dtype that it works in."
        )
