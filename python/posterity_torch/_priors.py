"""A user's sampler, as the extension takes it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from posterity._core import InputError

Sampler = Callable[[np.random.Generator], tuple[ArrayLike, ArrayLike]]
Task = Literal["regression", "classification", "clustering"]


def describe(
    sampler: Sampler, task: Task | None, name: str | None, classes: int | None
) -> dict[str, Any]:
    if not callable(sampler):
        raise InputError(f"A prior is a function of a NumPy generator, found {sampler!r:.80}.")
    named = sampler.func if isinstance(sampler, partial) else sampler
    if name is None:
        name = getattr(named, "__name__", "").strip("<>") or type(named).__name__
    if task is None:
        task = "regression" if draw(sampler, name, 0)[1].dtype.kind == "f" else "classification"
    if task not in get_args(Task):
        raise InputError(f"task must be one of {', '.join(get_args(Task))}, found {task!r}.")
    return {
        "draw": lambda seed: draw(sampler, name, seed),
        "task": task,
        "name": name,
        "description": (named.__doc__ or "A prior of your own").strip().partition("\n")[0],
        "classes": classes,
    }


def draw(sampler: Sampler, name: str, seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Inputs as rows by columns, and targets as a vector. C++ checks their sizes and values."""
    try:
        drawn = sampler(np.random.default_rng(seed))
    except Exception as error:
        error.add_note(f'The prior "{name}" raised this, given numpy.random.default_rng({seed}).')
        raise
    returned = f'The prior "{name}" returned'
    if not isinstance(drawn, tuple | list) or len(drawn) != 2:
        raise InputError(f"{returned} {drawn!r:.60}; expected a pair, the inputs and the targets.")
    try:
        inputs, targets = np.asarray(drawn[0]), np.asarray(drawn[1])
    except ValueError as error:
        raise InputError(f"{returned} rows of different lengths.") from error
    for what, values in (("inputs", inputs), ("targets", targets)):
        if values.dtype.kind not in "biuf":
            raise InputError(f"{returned} {what} of type {values.dtype}; expected numbers.")
    if inputs.ndim not in (1, 2):
        raise InputError(f"{returned} inputs of shape {inputs.shape}; expected rows by columns.")
    if targets.ndim == 0 or targets.shape[1:] not in ((), (1,)):
        raise InputError(f"{returned} targets of shape {targets.shape}; expected one for each row.")
    return inputs[:, None] if inputs.ndim == 1 else inputs, targets.ravel()
