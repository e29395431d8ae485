"""One training process: worker.py OUTPUT STEPS [RECIPE]. It prints each step that it finishes."""

import itertools
import os
import sys

from posterity.training import train


def line(rng):
    x = rng.normal(size=(rng.integers(12, 25), 1))
    return x, rng.normal() * x[:, 0] + 0.1 * rng.normal(size=len(x))


calls = itertools.count(1)


def dying_line(rng):
    # The second process dies in its 13th step, after 2,000 draws for the survey.
    if next(calls) > 2000 + 12 * 16 and os.environ["RANK"] == "1":
        os._exit(9)
    return line(rng)


def show(state):
    print(state.step, state.loss, flush=True)
    if str(state.step) == os.environ.get("STOP"):
        sys.exit()


if __name__ == "__main__":
    output, steps, *recipe = sys.argv[1:]
    plan = {"recipe": recipe[0]} if recipe else {"steps": int(steps)}
    train(
        dying_line if "DIE" in os.environ else line,
        name="line",
        output=output,
        resume=True,
        threads=1,
        precision="float32",
        progress=show,
        **plan,
    )
    if "AGAIN" in os.environ:
        train(line, steps=1, output=f"{output}.again", threads=1, progress=None)
