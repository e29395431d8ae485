"""Time and peak memory of each job at a usual size, and at ten times the rows or the columns.

Run it as `scripts/python bench/growth.py`. It prints the table of docs/limits.md.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import BUILD, show

KNOWN_ROWS = 1000
NEW_ROWS = 1000
# A child starts with its parent's peak memory, so a small process stands between.
TIMER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_utime, usage.ru_stime, usage.ru_maxrss)
sys.exit(status != 0)
"""


class Folder:
    """Makes each input once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.table = cache(self._table)

    def _table(self, rows: int, columns: int, blank: float = 0, groups: bool = False) -> str:
        """Four groups of normal points, or points in the unit cube with a smooth target y."""
        rng = np.random.default_rng([rows, columns])
        if groups:
            centres = 4 * np.random.default_rng(0).standard_normal((4, columns))
            values = centres[rng.integers(4, size=rows)] + rng.standard_normal((rows, columns))
        else:
            values = rng.random((rows, columns))
        table = pd.DataFrame(values).add_prefix("x").mask(rng.random(values.shape) < blank)
        if not groups:
            table["y"] = np.sin(3 * values[:, 0]) + 0.01 * rng.standard_normal(rows)
        name = f"{rows}-{columns}-{blank}-{groups}.csv"
        table.round(4).to_csv(self.path / name, index=False)
        return name

    def network(self, columns: int) -> str:
        torch.manual_seed(0)
        layers = [torch.nn.Linear(columns, 50), torch.nn.Tanh(), torch.nn.Linear(50, 1)]
        program = torch.export.export(torch.nn.Sequential(*layers), (torch.zeros(2, columns),))
        torch.export.save(program, self.path / "network.pt2")
        return "network.pt2"

    def measure(self, *arguments: str) -> tuple[float, float]:
        """The command's seconds on a processor, with one thread, and its peak megabytes."""
        command = [str(BUILD / "bin/posterity"), *arguments, "--threads", "1"]
        timed = [sys.executable, "-I", "-S", "-c", TIMER, *command]
        done = subprocess.run(timed, cwd=self.path, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(done.stderr)
        user, system, kibibytes = map(float, done.stdout.splitlines()[-1].split())
        return user + system, kibibytes * 1024 / 1e6


@dataclass
class Job:
    name: str
    rows: int
    columns: int
    arguments: Callable[[int, int], list[str]]
    may_widen: bool = True


def jobs(folder: Folder) -> list[Job]:
    def cluster(rows: int, columns: int) -> list[str]:
        return ["cluster", folder.table(rows, columns, groups=True)]

    def assign(rows: int, columns: int) -> list[str]:
        folder.measure(*cluster(1000, columns), "--save", "fit")
        return ["assign", "fit", folder.table(rows, columns, groups=True)]

    def impute(rows: int, columns: int) -> list[str]:
        table = folder.table(rows, columns, blank=0.05, groups=True)
        return ["cluster", table, "--impute", "--report", "page.html"]

    def predict(known: int, new: int, columns: int, model: str = "tabular") -> list[str]:
        tables = [folder.table(known, columns), folder.table(new, columns)]
        return ["predict", *tables, "--target", "y", "--model", model, "--folds", "0"]

    def wrap(rows: int, columns: int) -> list[str]:
        table = folder.table(rows, columns)
        return [
            "wrap",
            folder.network(columns),
            "--train",
            table,
            "--predict",
            table,
            "--target",
            "y",
        ]

    return [
        Job("`cluster`", 100_000, 5, cluster),
        Job("`assign`", 100_000, 5, assign),
        Job("`cluster --impute --report`, 5% blank", 10_000, 5, impute),
        Job("`predict`, known rows", KNOWN_ROWS, 10, lambda n, d: predict(n, NEW_ROWS, d)),
        Job("`predict`, new rows", 10_000, 10, lambda n, d: predict(KNOWN_ROWS, n, d)),
        Job(
            "`predict --model gp`, known rows",
            200,
            5,
            lambda n, d: predict(n, NEW_ROWS, d, "gp"),
            may_widen=False,
        ),
        Job(
            "`predict --model gp`, new rows",
            10_000,
            5,
            lambda n, d: predict(200, n, d, "gp"),
            may_widen=False,
        ),
        Job("`wrap`: Laplace, fitted and predicted", 10_000, 10, wrap),
    ]


def row_of(job: Job, folder: Folder, repeats: int) -> list[object]:
    def cell(rows: int, columns: int) -> str:
        arguments = [*job.arguments(rows, columns), "--output", "out.csv"]
        seconds, megabytes = min(folder.measure(*arguments) for _ in range(repeats))
        return f"{seconds:.2f} s, {megabytes:.0f} MB"

    return [
        job.name,
        f"{job.rows:,} by {job.columns}",
        cell(job.rows, job.columns),
        cell(10 * job.rows, job.columns),
        cell(job.rows, 10 * job.columns) if job.may_widen else "Past its limit",
    ]


def assign_ten_million(folder: Folder) -> tuple[float, float]:
    """The rows are a million, ten times over, since pandas would take minutes to write so many."""
    header, _, rows = (
        (folder.path / folder.table(1_000_000, 5, groups=True)).read_bytes().partition(b"\n")
    )
    (folder.path / "long.csv").write_bytes(header + b"\n" + 10 * rows)
    folder.measure("cluster", folder.table(1000, 5, groups=True), "--save", "fit")
    return folder.measure("assign", "fit", "long.csv", "--output", "out.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2, help="of which the quickest counts")
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as path:
        folder = Folder(Path(path))
        show(
            "Growth",
            "Processor time and peak memory of the whole command, on one thread, with `--output`.",
            [
                "Job",
                "Rows by columns",
                "At that size",
                "Ten times the rows",
                "Ten times the columns",
            ],
            (row_of(job, folder, repeats) for job in jobs(folder)),
        )
        seconds, megabytes = assign_ten_million(folder)
        print(f"\n`assign` on ten million rows by 5: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
