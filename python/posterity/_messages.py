"""Core's errors and warnings, which speak of flags and lines, put in an estimator's terms."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from posterity._core import InputError


class PosterityWarning(UserWarning):
    """A guess about the data, a column left out, or a reason to doubt the answer."""


_REWORDINGS = [
    # A frame has no lines above or below it.
    (r" If the (line names the columns|table ends above this line), pass --skip[^.]*\.", ""),
    # Core gives an option's own name and then its flag.
    (r"num_clusters \(--clusters\)", "`n_clusters`"),
    (r"\b([a-z]+_[a-z_]+) \(--[a-z-]+\)", r"`\1`"),
    (r"\b([a-z]+) \(--\1\)", r"`\1`"),
    (r"--keep-codes", "keep_codes=True"),
    (r'--missing ("[^"]*")', r"missing=[\1]"),
    (r"--fill (mean|median)", r'fill="\1"'),
    (r"--engine (pfn|gibbs|vi|em|kmeans)", r'engine="\1"'),
    (r"--clusters\b", "`n_clusters`"),
    (r"--max-(clusters|iterations)\b", r"`max_\1`"),
    (r"--(beta|categories|chains|columns|fill|ignore|missing)\b", r"`\1`"),
    (r"--(restarts|sweeps|tolerance)\b", r"`\1`"),
]


def reword(message: str) -> str:
    for pattern, replacement in _REWORDINGS:
        message = re.sub(pattern, replacement, message)
    return re.sub(r'"[^"]*"|\b([Ll])ine (\d+)', _as_row, message)


def _as_row(line: re.Match[str]) -> str:
    """A frame's row 0 is its table's line 2. What stands in quotes is the user's own text."""
    if line[1] is None:
        return line[0]
    return f"{'Row' if line[1] == 'L' else 'row'} {int(line[2]) - 2}"


@contextmanager
def reworded_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (reword(str(error)),)
        raise


def warn(messages: list[str], stacklevel: int) -> None:
    """Issue each message, with `stacklevel` counted from this function's caller."""
    for message in messages:
        warnings.warn(message, PosterityWarning, stacklevel=stacklevel + 1)
