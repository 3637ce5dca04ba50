"""The ways in which a search for an implementation ends without one."""

from collections.abc import Sequence

from derivations.errors import InputError


class NothingFoundError(InputError):
    """The code gives no loss and no gradient, so there is not even a choice to make."""


class SeveralFoundError(InputError):
    """`separable` says that each of `names` is a whole implementation by itself."""

    def __init__(self, names: Sequence[str], *, separable: bool) -> None:
        super().__init__(
            f"There are several implementations: {', '.join(names)}. Name one, as in "
            f"FILE:{names[0]}."
        )
        self.names, self.separable = tuple(names), separable
