"""Times the command beside scikit-learn, the paper's network in PyTorch and pandas, in one run.

Run it as `scripts/python bench/speed.py`, on an idle machine. Everything may use every core.
"""

import subprocess
import tempfile
import time
import timeit
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import BUILD, Points, cluster, fit_variational, show
from sklearn.exceptions import ConvergenceWarning
from torch import nn

BETA = 0.1
PEER = "scikit-learn, variational fits for k = 1..10"


class RowNetwork(nn.Module):
    """The paper's architecture. Weights do not affect time, so they are random."""

    def __init__(self) -> None:
        super().__init__()
        self.embed_row, self.embed_count = nn.Linear(5, 256), nn.Embedding(11, 256)
        self.encoder = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(256, 4, 512, batch_first=True), 4
        )
        self.head = nn.Linear(256, 10)

    @torch.inference_mode()
    def forward(self, points: Points) -> torch.Tensor:
        """One pass finds the count, and a second labels the rows given that count."""
        rows, columns = points.shape
        tokens = torch.zeros(1, rows + 1, 5)
        tokens[0, :rows, :columns] = torch.from_numpy((points - points.min(0)) / np.ptp(points, 0))
        tokens[0, rows] = -1
        hidden = torch.zeros(rows + 1, rows + 1, dtype=torch.bool)
        hidden[:rows, rows] = True  # No row reads the count token.
        count = torch.tensor(0)
        for _ in range(2):
            logits: torch.Tensor = self.head(
                self.encoder(self.embed_row(tokens) + self.embed_count(count), hidden)
            )
            count = logits[0, rows].argmax() + 1
        return logits[0, :rows].softmax(-1)


def draw_mixture(rng: np.random.Generator, columns: int) -> Points:
    """A table from the paper's Hard prior."""
    rows, count = rng.integers(100, 501), rng.integers(1, 11)
    labels = rng.choice(count, rows, p=rng.dirichlet(np.ones(count)))
    roots = np.linalg.inv(rng.standard_normal((count, columns, columns)))
    offsets = rng.standard_normal((count, columns)) / BETA**0.5
    return np.asarray(
        np.einsum(
            "nij,nj->ni", roots[labels], offsets[labels] + rng.standard_normal((rows, columns))
        )
    )


def seconds(action: Callable[[], object], repeat: int = 1) -> float:
    """The least wall time, after a pause in which the last peer's threads stop spinning."""
    time.sleep(0.25)
    return min(timeit.repeat(action, number=1, repeat=repeat))


def small_tables(path: Path, rng: np.random.Generator) -> None:
    network = RowNetwork().eval()
    times = defaultdict(list)
    for columns in (2, 5) * 15:
        points = draw_mixture(rng, columns)
        pd.DataFrame(points).add_prefix("x").to_csv(path, index=False)
        times[PEER].append(seconds(partial(fit_variational, points, BETA)))
        times["The paper's network in PyTorch, two passes"].append(
            seconds(partial(network, points))
        )
        for model in ("gaussian", "general"):
            run = partial(cluster, path, "--model", model)
            times[f"`{model}`, whole process"].append(seconds(run))
            times[f"`{model}`, inference"].append(run()["seconds"])
    show(
        "Small tables",
        "Medians over 30 tables from the paper's Hard prior: 100 to 500 rows, 2 or 5 columns.",
        ["Method", "Milliseconds", "Times faster than scikit-learn"],
        (
            [name, f"{1000 * np.median(own):.1f}", f"{np.median(np.divide(times[PEER], own)):.0f}"]
            for name, own in times.items()
        ),
    )


def long_tables(path: Path, rng: np.random.Generator) -> None:
    rows: list[list[object]] = []
    output = path.with_suffix(".out")
    for size in (100_000, 1_000_000):
        truth = rng.choice(4, size, p=[0.5, 0.3, 0.199, 0.001])
        points = 12 * np.eye(5)[truth] + rng.standard_normal((size, 5))
        pd.DataFrame(points.round(5)).add_prefix("x").to_csv(path, index=False)
        command = [BUILD / "bin/posterity", "cluster", path, "--output", output]
        own = seconds(partial(subprocess.run, command, check=True, capture_output=True), 3)
        reading = seconds(partial(pd.read_csv, path), 3)
        found = pd.read_csv(output)["cluster"].nunique()
        rows.append([f"{size:,}", f"{own:.2f}", f"{own / reading:.1f}", found])
    show(
        "Long tables",
        "Reading, clustering and writing five columns. Of four groups, one holds 0.1% of the rows.",
        ["Rows", "Seconds", "Times what `pandas.read_csv` takes", "Clusters found"],
        rows,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    with tempfile.TemporaryDirectory() as folder:
        small_tables(Path(folder) / "small.csv", np.random.default_rng(0))
        long_tables(Path(folder) / "long.csv", np.random.default_rng(1))
