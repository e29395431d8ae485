"""What a training process runs."""

import itertools
import os
import sys

from posterity.training import train

ALONE = {"name": "line", "threads": 1, "precision": "float32", "progress": None}


def line(rng):
    x = rng.normal(size=(rng.integers(12, 25), 1))
    return x, rng.normal() * x[:, 0] + 0.1 * rng.normal(size=len(x))


def work(pipe, environment, output, plan, last_step=None, last_draw=None, again=False):
    """Sends each step that it finishes, and the message for a lost worker. It leaves after
    `last_step`, dies after `last_draw`, and with `again` goes on to train a second model."""
    os.environ.update(environment)
    draws = itertools.count()

    def prior(rng):
        if next(draws) == last_draw:
            os._exit(9)
        return line(rng)

    def show(state):
        pipe.send(state.step)
        if state.step == last_step:
            sys.exit()

    try:
        train(prior, output=output, resume=True, **plan, **ALONE | {"progress": show})
    except ConnectionError as error:
        pipe.send(str(error))
        sys.exit(1)
    if again:
        train(line, steps=1, output=f"{output}.again", **ALONE)
