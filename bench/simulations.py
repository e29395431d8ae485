"""How well several targets' draws match exact posteriors, beside sbi's neural posterior estimation.

Run it as `scripts/peers bench/simulations.py --sbi`, or without the peer from `scripts/python`. It
prints the table of docs/benchmarks.md.
"""

import argparse
import contextlib
import io
import tempfile
import time
import warnings
from collections.abc import Callable

import numpy as np
from common import show
from simulators import GUIDES, TESTS, Floats, Task
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import cross_val_score

from posterity import PFNRegressor

DRAWS = 1000
Method = Callable[[Task, Floats, Floats, Floats], list[Floats]]


def ours(task: Task, theta: Floats, data: Floats, seen: Floats) -> list[Floats]:
    return list(PFNRegressor(n_jobs=1).fit(data, theta).sample(seen, DRAWS).swapaxes(0, 1))


def sbi_draws(task: Task, theta: Floats, data: Floats, seen: Floats) -> list[Floats]:
    """NPE with its defaults. As sbi does, it draws again for what falls outside the prior."""
    import torch
    from sbi.inference import NPE

    torch.manual_seed(0)
    low, high = (task.prior(np.full((1, task.parameters), end)) for end in (-40.0, 40.0))
    with tempfile.TemporaryDirectory() as logs, contextlib.chdir(logs):
        trainer = NPE(show_progress_bars=False)
        trainer.append_simulations(torch.tensor(theta).float(), torch.tensor(data).float())
        with contextlib.redirect_stdout(io.StringIO()):
            network = trainer.train()
    found = []
    for row in torch.tensor(seen).float():
        kept = np.empty((0, task.parameters))
        while len(kept) < DRAWS:
            more = network.sample((DRAWS,), row[None]).detach().numpy()[:, 0]
            kept = np.vstack([kept, more[((more >= low) & (more <= high)).all(axis=1)]])
        found.append(kept[:DRAWS])
    return found


def told_apart(draws: Floats, exact: Floats) -> float:
    trees = ExtraTreesClassifier(40, min_samples_leaf=3, random_state=0)
    labels = np.arange(2 * DRAWS) < DRAWS
    return float(cross_val_score(trees, np.vstack([draws, exact]), labels, cv=3).mean())


def measure(task: Task, methods: list[Method], simulations: int, observations: int) -> list[object]:
    rng = np.random.default_rng(7)
    seen = task.run(observations, rng)[1]
    exact = [task.posterior(row, DRAWS, rng) for row in seen]
    theta, data = task.run(simulations, rng)
    row: list[object] = [task.name, f"{theta.shape[1]}, {data.shape[1]}"]
    for method in methods:
        start = time.process_time()
        draws = method(task, theta, data, seen)
        seconds = time.process_time() - start
        row += [f"{np.mean(list(map(told_apart, draws, exact))):.2f}", f"{seconds:.2g} s"]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sbi", action="store_true", help="run the peer too")
    parser.add_argument("--simulations", type=int, default=3000)
    parser.add_argument("--observations", type=int, default=8)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    methods: list[Method] = [ours]
    header = ["Simulator", "Parameters, inputs", "Posterity", "Time"]
    if options.sbi:
        import sbi.inference  # noqa: F401, so that importing is not timed
        import torch

        torch.set_num_threads(1)
        methods.append(sbi_draws)
        header += ["sbi", "Time"]
    note = "How often a classifier tells the draws from exact ones, and processor time."
    for title, tasks in (("Held back", TESTS), ("Used in the design", GUIDES)):
        rows = (measure(task, methods, options.simulations, options.observations) for task in tasks)
        show(title, note, header, rows)


if __name__ == "__main__":
    main()
