"""The JSON-lines protocol, against mock programs."""

import json
import marshal
import shlex
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from tests.stress.fuzz.changes import spoil_bytes, spoilt_json
from tests.stress.fuzz.harness import Target

COMMAND = shlex.join([sys.executable, "-ISB", str(Path(__file__).with_name("mock_program.py"))])
PATIENCE = 0.5
HELLO = {"backproof": 1, "dtype": "float64"}
LIMITS = {"depths": [1, 2], "sizes": [2, 3, 1], "outputs": 2, "m": 2, "lam": 0.5, "one_hot": True}
LIMITS |= {"objective": {"hidden": "relu", "output": "softmax"}}
NUMBERS = (b"0", b"1", b"nan", b"-inf", b"null", b"1e308", b"5e-324", b"1e999", b'"1"', b"9" * 400)
LINES = (
    b"",
    b"epoch 1",
    b"{",
    b"{}",
    b"[]",
    b"\xff\0",
    b'{"' + b'\\"' * 50_000,
    b"{" + b"nan(" * 50_000,
)


def _misdeed(rng):
    actions = ("say", "exit", "abort", "flood", "silence", "close", "complain")
    action = rng.choices(actions, (20, 8, 4, 3, 1, 1, 1))[0]
    return action, rng.choice((*LINES[action != "say" :], b"{}\n", rng.randbytes(40)))


def _greeting(rng):
    hello = HELLO | {"dtype": rng.choice(("float64", "float32", "float16", "bfloat16"))}
    hello |= {name: LIMITS[name] for name in rng.sample(list(LIMITS), rng.choice((0, 0, 1, 2)))}
    match rng.randrange(10):
        case 0:
            return _misdeed(rng)
        case 1:
            return "say", spoil_bytes(rng, json.dumps(hello).encode())
        case 2 | 3:
            return "say", spoilt_json(rng, hello)
    return "say", json.dumps(hello).encode()


def _step(rng):
    match rng.randrange(4):
        case 0:
            return _misdeed(rng)
        case 1:
            return "object", spoilt_json(rng, {"loss": 0.5, "grads": [1, 2], "note": "nan"})
    return "answer", rng.choice(NUMBERS)


def script(rng):
    greeting = _greeting(rng)
    steps = [_step(rng) for _ in range(rng.randint(1, 4))]
    return greeting, rng.choice((greeting, greeting, _greeting(rng))), steps


def _bound(case):
    from backproof.adapters.protocol import bind_command

    Path("script").write_bytes(marshal.dumps(case))
    return bind_command(COMMAND, patience=PATIENCE)


def exchange(case):
    """A few requests, as `replay` makes one."""
    from numeric.rounding import FLOAT64
    from proofs_check.conformance.subject import CandidateError
    from proofs_check.strategies.networks import Recipe, build

    with _bound(case) as binding:
        subject = binding.subject
        for seed in range(3):
            recipe = Recipe((1,) * (subject.space.depths[0] + 1), 1, 0.5, "dense", seed)
            with suppress(CandidateError):
                subject.evaluate(build(recipe, binding.objectives[0], subject.space, FLOAT64))


def check(case):
    from backproof.networks.checking import run

    with _bound(case) as binding:
        report = run(binding, "mock")
    assert report.verdict not in ("pass", "warn"), "no mock computes a loss"
    str(report), report.to_dict()


def _warm_up():
    for module in ("backproof.adapters.protocol", "proofs_check.networks.examine"):
        import_module(module)
    import_module("backproof.networks.checking"), import_module("derivations.expressions")


TARGETS = {
    "protocol": Target(script, exchange, 300, 5, _warm_up),
    "check": Target(script, check, 15, 60, _warm_up),
}
