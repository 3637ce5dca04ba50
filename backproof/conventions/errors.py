"""The ways in which a search for an implementation ends without one."""

from collections.abc import Mapping
from typing import Any

from derivations.errors import InputError


class NothingFoundError(InputError):
    """The code gives no loss and no gradient, so there is not even a choice to make."""


class AmbiguousError(InputError):
    """The user has to choose."""


class SeveralFoundError(AmbiguousError):
    """Each of `members` is a whole implementation by itself."""

    def __init__(self, members: Mapping[str, Any]) -> None:
        super().__init__(several(list(members)))
        self.members = members


def several(names: list[str]) -> str:
    return (
        f"There are several implementations: {', '.join(names)}. Name one, as in FILE:{names[0]}."
    )
