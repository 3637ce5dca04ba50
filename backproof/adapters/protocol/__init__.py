"""Code in any language, run as a process that speaks JSON lines."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from backproof.adapters.binding import Binding
from backproof.adapters.protocol import messages
from backproof.adapters.protocol.digits import demand_digits
from backproof.adapters.protocol.process import PATIENCE, Process
from derivations.errors import InputError
from numeric.case import Case
from numeric.rounding import Precision
from proofs_check.conformance.subject import Answer, CandidateError, Subject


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
    takes_steps = False

    def printed(case: Case) -> messages.Printed:
        nonlocal takes_steps
        number = next(numbers)
        line = process.ask(messages.request(number, case))
        try:
            reply = messages.read_reply(line, number)
        except CandidateError:
            process.stop()
            raise
        given = messages.read_answer(reply, case, precision or greetings[0].precision)
        takes_steps |= given.rate is not None
        return given

    def evaluate(case: Case) -> Answer:
        return printed(case).answer(case, greetings[0].precision)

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
        held_to = precision or greeting.precision
        objective = greeting.objective
        demand_digits(
            printed if objective.bias else lambda case: printed(case.without_biases()),
            greeting.space,
            objective,
            held_to,
        )
        notes = []
        if greeting.limits:
            notes.append(f"The program limits its inputs to {json.dumps(greeting.limits)}.")
        if takes_steps:
            notes.append("The gradient is read off an update step, as (thetas - new) / rate.")
        binding = Binding(Subject(evaluate, greeting.space, held_to), (objective,), (*notes,))
        yield binding if objective.bias else binding.without_biases()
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
