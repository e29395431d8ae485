"""How warnings reach the user."""

import warnings


class PosterityWarning(UserWarning):
    """A guess about the data, a column left out, or a reason to doubt the answer."""


def warn(messages: list[str], stacklevel: int) -> None:
    """Issue each message, with `stacklevel` counted from this function's caller."""
    for message in messages:
        warnings.warn(message, PosterityWarning, stacklevel=stacklevel + 1)
