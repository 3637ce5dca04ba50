"""The built-in claims, found by looking through the modules of `library`."""

import importlib
import pkgutil
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from types import ModuleType

from derivations.errors import InputError, unknown_name
from proofs_check.claims import library
from proofs_check.claims.claim import Claim


def discover(package: ModuleType = library) -> list[Claim]:
    """Every claim, and every tuple of claims, at the top level of the package's modules."""
    # By identity, since one module may import a claim from another.
    found = list({id(claim): claim for claim in _claims_under(package)}.values())
    repeated = [name for name, count in Counter(claim.id for claim in found).items() if count > 1]
    if repeated:
        raise ValueError(f"More than one claim has the id {', '.join(repeated)}.")
    return found


def select(pattern: str = "") -> list[Claim]:
    """The built-in claim with this id, or else those whose id contains it or fits it as a glob."""
    if pattern.endswith(".py"):
        raise InputError(
            f"{pattern} looks like a file, and this command runs only the built-in claims. "
            "To run one of your own, print backproof.theory.run(your_claim) in that file."
        )
    claims = discover()
    chosen = [claim for claim in claims if claim.id == pattern] or [
        claim for claim in claims if pattern in claim.id or fnmatchcase(claim.id, pattern)
    ]
    if not chosen:
        raise unknown_name("claim or group", pattern, {claim.id.split("/")[0] for claim in claims})
    return chosen


def _claims_under(package: ModuleType) -> Iterator[Claim]:
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        for value in vars(importlib.import_module(module.name)).values():
            members = value if isinstance(value, tuple) else (value,)
            yield from (member for member in members if isinstance(member, Claim))
