"""Training a model on a prior of your own, or by a recipe."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from posterity._checks import whole_number
from posterity._core import InputError
from posterity_torch import _native
from posterity_torch._priors import Sampler, Task, describe
from posterity_torch._team import join

PathLike = str | os.PathLike[str]


class Progress(NamedTuple):
    step: int
    steps: int
    loss: float
    """A running mean over recent steps."""
    validation: str
    """Figures on draws that no step learns from; empty except at a checkpoint."""


def print_checkpoints(progress: Progress) -> None:
    if progress.validation:
        step, steps, loss, validation = progress
        print(f"step {step} of {steps}, loss {loss:.3f}; {validation}", file=sys.stderr)


def train(
    prior: Sampler | PathLike,
    minutes: float = 10,
    *,
    task: Task | None = None,
    output: PathLike | None = None,
    name: str | None = None,
    classes: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    recipe: PathLike | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    start_from: PathLike | None = None,
    snapshots: PathLike | None = None,
    threads: int | None = None,
    device: str = "cpu",
    precision: Literal["auto", "float32", "bfloat16"] = "auto",
    progress: Callable[[Progress], object] | None = print_checkpoints,
) -> Path:
    """Train a model, and return the path of its file, which the command's `--model` and the
    estimators' `model` take.

    `prior` is the path of a recipe, or a function that draws one data set from the NumPy generator
    that it is given, and returns the inputs (rows by columns) and the targets. Without `task`,
    float targets mean regression and others classification; for clustering they are the rows'
    groups. `classes` is needed only if some class is too rare to show in 2,000 data sets.

    For a function, the network's size and the number of steps are chosen to take about `minutes`,
    unless `steps` or a whole `recipe` with `prior = "own"` is given. The file is `output`, by
    default `name` (the function's) with .safetensors. A model that is already there is replaced
    only with `overwrite`. `resume` continues from the checkpoint, if there is one. `seed` is by
    default the recipe's, or else 0. Under `torchrun` all processes train the one model, and the
    first writes it.
    """
    if precision not in ("auto", "float32", "bfloat16"):
        raise InputError(f"precision must be auto, float32 or bfloat16, found {precision!r}.")
    if progress is not None and not callable(progress):
        raise InputError(f"progress must be a function or None, found {progress!r}.")
    own = None
    if isinstance(prior, str | os.PathLike):
        if recipe is not None:
            raise InputError("`recipe` goes with a prior that is a function.")
        recipe = prior
    else:
        own = describe(prior, task, name, classes)
        if output is None:
            output = f"{own['name']}.safetensors"
    if recipe is not None and (minutes, steps) != (10, None):
        raise InputError("A recipe sets its own steps; leave out minutes and steps.")

    team = join(device)
    show = progress if team["rank"] == 0 else None
    if own and task is None and show is print_checkpoints:
        print(f"Training for {own['task']}, by the targets' type; `task` sets it.", file=sys.stderr)
    options = team | {
        "output": output,
        "checkpoint": checkpoint,
        "resume": resume,
        "overwrite": overwrite,
        "start_from": None if start_from is None else os.fspath(start_from),
        "snapshots": snapshots,
        "threads": threads if threads is not None else share_of_cores(),
        "precision": precision,
        "progress": lambda *state: show(Progress(*state)) if show else None,
    }
    if recipe is not None:
        return Path(_native.train_recipe(recipe, own, options | {"seed": seed}))
    budget = {"minutes": minutes, "steps": steps, "seed": 0 if seed is None else seed}
    return Path(_native.train_prior(own, options | budget))


def share_of_cores() -> int | None:
    """Processes on one machine divide its cores. Alone, C++ counts them."""
    neighbours = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    return max((os.cpu_count() or 1) // neighbours, 1) if neighbours > 1 else None


def sample(
    prior: Sampler,
    *,
    output: PathLike | None = None,
    report: PathLike | None = None,
    task: Task | None = None,
    sets: int = 12,
    seed: int = 0,
) -> None:
    """Write draws from a prior as `posterity sample` does: a table to `output`, and a page of
    plots to `report`. Of draws with different numbers of columns, the commonest are kept."""
    if output is None and report is None:
        raise InputError("Give `output`, `report` or both.")
    sets, seed = whole_number(sets, "sets", 1, 10**9), whole_number(seed, "seed", 0, 2**64 - 1)
    _native.write_draws(describe(prior, task, None, None), sets, seed, output, report)
