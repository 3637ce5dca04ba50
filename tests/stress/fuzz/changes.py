"""Ways to spoil bytes, text and JSON values."""

import json
import struct

NUMBERS = (0, 1, 2, 127, 128, 255, 256, 2**15, 2**16 - 1, 2**24, 2**26 - 1, 2**31 - 1, 2**32 - 1)
ODD_TEXT = (
    *("\0", "\n", "\r", "\t", '"', "'", "\\", "\x1b[2J", "\ufeff", "\u202e", "\udc80", "é", "１"),  # noqa: RUF001
    *("²", "٣", "nan", "inf", "-", "1e999", "9" * 5000, "(" * 300, " " * 3000, "%s", "{0}", "#"),
)
# JSON that no Python value gives, or none that `json.dumps` can write.
_RAW = ("[" * 100_000, "[" * 500 + "]" * 500, '{"a":' * 500 + "1" + "}" * 500, "9" * 5000, "1e999")
ODD_VALUES = (
    *(None, True, False, 0, -1, 1.5, 2, 32, 10_000, 10**30, 10**400, 1e308, -1e308, 5e-324),
    *(float("nan"), float("inf"), "", "1", "nan", "x" * 9000, "9**9**9**9", "\udc80", "\0"),
    *([], [[]], [[[]]], [None], [1, [2]], [[1, 2], [3]], [10_000] * 3, ["a"], {}, {"a": 1}),
    *("float16", "bfloat16", "a5", "relu", "softmax", "log(t)", "squared"),
    *(f"<raw {k}>" for k in range(len(_RAW))),
)


def spoil_bytes(rng, content):
    data = bytearray(content)
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        # Headers come first, and a zip's directory last.
        at = rng.choice(
            (rng.randint(0, len(data)), rng.randint(0, 64), len(data) - rng.randint(1, 99))
        )
        at, span = max(at, 0), rng.choice((1, 2, 4, 8, 64))
        match rng.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + span]
            case 2:
                data[at:at] = data[at : at + span] * rng.choice((1, 2, 500))
            case 3:
                data[at : at + span] = rng.randbytes(span)
            case 4 | 5:
                at -= at % 4
                data[at : at + 4] = struct.pack(rng.choice("<>") + "I", rng.choice(NUMBERS))
            case _ if at < len(data):
                data[at] ^= 1 << rng.randrange(8)
    return bytes(data)


def spoil_text(rng, text, pieces):
    for _ in range(rng.choice((1, 1, 2, 3))):
        at, span = rng.randint(0, len(text)), rng.choice((0, 0, 1, 1, 3))
        own = text[rng.randint(0, at) : at][:40] * rng.choice((1, 2, 30))
        piece = rng.choice(("", own, rng.choice(ODD_TEXT), rng.choice(pieces), rng.choice(pieces)))
        text = text[:at] + piece + text[at + span :]
    return text


def spoil_value(rng, value):
    """A copy of nested lists and dicts with one entry replaced, dropped or added."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    copy = value.copy()
    key = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if (roll := rng.random()) < 0.1:
        del copy[key]
    elif roll > 0.2:
        copy[key] = spoil_value(rng, copy[key])
    elif isinstance(copy, dict):
        copy[rng.choice(ODD_TEXT)] = rng.choice(ODD_VALUES)
    else:
        copy.append(copy[key])
    return copy


def spoilt_json(rng, value):
    for _ in range(rng.choice((1, 1, 2))):
        value = spoil_value(rng, value)
    text = json.dumps(value)
    for k, raw in enumerate(_RAW):
        text = text.replace(f'"<raw {k}>"', raw)
    return text.encode()


def sometimes_spoilt(rng, content, chance=0.4):
    return spoil_bytes(rng, content) if rng.random() < chance else content
